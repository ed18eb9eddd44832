//! The declarations of each editor's fields.

use crate::web::form::{
    control::Control::{Check, Choice, Code, Commas, Json, Line, Lines, Number, Source, Text},
    layout::{Field, FormLayout, FormPart, Group},
};

pub const fn one(field: Field) -> FormPart {
    FormPart::Field(field)
}

pub const TITLE: FormPart = one(Field::new("title", "Title", Line));
const NAME: FormPart = one(Field::new("name", "Short name", Line)
    .hint("What apps call it: A-Z, a-z, 0-9, _ and -. Left empty, it is made for you."));
const DESCRIPTION: FormPart =
    one(Field::new("description", "Description", Text(2)).hint("Optional. People see it when they choose."));
pub const FOLDER: FormPart =
    one(Field::new("folder", "Folder", Line).hint("Only for keeping order here. Apps do not see it."));
pub const COLLECTIONS: FormPart = one(Field::new("collections", "Collections", Commas)
    .hint("Separated by commas. A token or member can be limited to some collections."));
pub const LOCKED: FormPart = one(Field::new("locked", "Locked for followers", Check(false))
    .hint("Workspaces that follow this library then cannot hide it, replace it or put it in their collections.")
    .for_libraries());
pub const RECORD_ARGUMENTS: FormPart = one(Field::new("recordArguments", "Record what it is asked", Check(false))
    .hint("Owners then see each call's values under Activity. Results are never recorded."));
pub const ICONS: FormPart = FormPart::Group(Group {
    key: "icons",
    legend: "Icons",
    noun: "icon",
    required_key: Some("src"),
    fields: &[
        Field::new("src", "Image address", Line),
        Field::new("mimeType", "Media type", Line),
        Field::new("sizes", "Sizes", Commas),
        Field::new(
            "theme",
            "For backgrounds",
            Choice(&[("", "Any"), ("light", "Light"), ("dark", "Dark")]),
        ),
    ],
    ..Group::PLAIN
});
const ASK: FormPart = FormPart::Group(Group {
    key: "ask",
    legend: "Ask the person first",
    hint: "Their app shows the question, and nothing happens unless they agree.",
    noun: "question",
    required_key: Some("message"),
    fields: &[
        Field::new("message", "Question", Text(2)).hint("Such as: Cancel order {{id}}?"),
        Field::new("key", "Key", Line)
            .hint("Left empty, it is made for you.")
            .rare(),
    ],
    ..Group::PLAIN
});
const ANSWERS: FormPart = FormPart::Group(Group {
    key: "answers",
    legend: "What they fill in when asked",
    hint: "Each can be used like any other value. With none, a question is only agreed to or refused.",
    noun: "answer",
    fields: &[
        Field::new("name", "Name of the answer", Line),
        Field::new("title", "Label of the answer", Line),
        PARAMETER_TYPE,
        Field::new("required", "Required", Check(true)),
        Field::new("question", "Key of its question", Line)
            .hint("Left empty, the first question.")
            .rare(),
        DEFAULT,
        CHOICES,
        KEYWORDS,
    ],
    ..Group::PLAIN
});

const SOURCE: FormPart = one(Field::new("source", "Source", Source));
const COLUMNS: FormPart = FormPart::Group(Group {
    key: "columns",
    legend: "Column types",
    hint: "For what SQLite cannot declare by itself.",
    noun: "column",
    fields: &[
        Field::new("name", "Column", Line),
        Field::new(
            "type",
            "Type",
            Choice(&[
                ("string", "Text"),
                ("integer", "Whole number"),
                ("number", "Number"),
                ("decimal", "Exact decimal"),
                ("boolean", "Yes or no"),
                ("json", "JSON"),
            ]),
        ),
        Field::new("scale", "Decimal places", Number),
    ],
    ..Group::PLAIN
});
pub const MAX_ROWS: FormPart = one(Field::new("maxRows", "Most rows", Number));
pub const MAX_BYTES: FormPart = one(Field::new("maxBytes", "Most bytes", Number));
pub const TIMEOUT: FormPart = one(Field::new("timeoutMs", "Time limit in milliseconds", Number));

const PARAMETER_TYPE: Field = Field::new(
    "type",
    "Type",
    Choice(&[
        ("string", "Text"),
        ("integer", "Whole number"),
        ("number", "Number"),
        ("boolean", "Yes or no"),
        ("array", "List"),
        ("object", "Object"),
    ]),
);
const ITEM_TYPE: Field = Field::new(
    "itemType",
    "A list of",
    Choice(&[
        ("", "Not said"),
        ("string", "Texts"),
        ("integer", "Whole numbers"),
        ("number", "Numbers"),
        ("boolean", "Yes or no"),
        ("object", "Objects"),
    ]),
);
const DEFAULT: Field = Field::new("default", "Default", Line).rare();
const CHOICES: Field = Field::new("choices", "Choices", Lines).hint("One to a line.").rare();
const KEYWORDS: Field = Field::new("keywords", "Other JSON Schema keywords", Json)
    .hint(r#"Such as {"minimum": 1}"#)
    .rare();

const MIME_TYPE: FormPart = one(Field::new("mimeType", "Media type", Line).hint("Such as text/markdown."));
pub const AUDIENCE: FormPart = one(Field::new(
    "annotations.audience",
    "Who it is for",
    Choice(&[
        ("", "Not said"),
        (r#"["user"]"#, "People"),
        (r#"["assistant"]"#, "The model"),
        (r#"["user","assistant"]"#, "Both"),
    ]),
));
pub const PRIORITY: FormPart = one(Field::new(
    "annotations.priority",
    "Importance",
    Choice(&[
        ("", "Not said"),
        ("0.2", "Background"),
        ("0.5", "Useful"),
        ("0.8", "Important"),
        ("1", "Essential"),
    ]),
));
pub const LAST_MODIFIED: FormPart = one(Field::new("annotations.lastModified", "Date shown to apps", Line)
    .hint("Such as 2030-01-31T09:00:00Z. Left empty, it is when this went live."));
pub const TTL: FormPart = one(Field::new("ttlMs", "How long apps may keep a copy", Number).hint("In milliseconds."));
const LISTED: FormPart =
    one(Field::new("listed", "Show it in apps' lists", Check(true))
        .hint("Otherwise only prompts and links lead to it."));
const URI: FormPart =
    one(Field::new("uri", "Address", Line).hint("Such as docs://returns. Left empty, it is made for you."));
const ROW_SHAPE: FormPart = one(Field::new(
    "returns",
    "Gives",
    Choice(&[("", "The first row"), ("rows", "All rows")]),
));
const ROW_TEXT: FormPart = one(Field::new("text", "Text for each row", Text(3))
    .hint("With {{column}} placeholders. Left empty, rows are given as JSON."));
const BLOB_COLUMN: FormPart =
    one(Field::new("blobColumn", "Serve one column's bytes", Line).hint("The column's name, for images and files."));

pub const MESSAGES: Group = Group {
    key: "messages",
    legend: "Conversation",
    noun: "turn",
    required_key: None,
    can_add: false,
    fields: &[
        Field::new("content", "Message", Text(7)),
        Field::new(
            "role",
            "Said by",
            Choice(&[("user", "The person"), ("assistant", "The assistant")]),
        )
        .rare(),
        Field::new(
            "holds",
            "Holds",
            Choice(&[
                ("text", "Text"),
                ("resource", "A document or a database row"),
                ("link", "A link to one"),
                ("media", "An image or sound"),
            ]),
        )
        .rare(),
    ],
    ..Group::PLAIN
};

pub const ARGUMENTS: Group = Group {
    key: "arguments",
    legend: "Fields",
    hint: "Write {{customer}} wherever something is to be filled in, and a field for it appears here.",
    noun: "field",
    can_add: false,
    fields: &[
        Field::new("name", "Blank", Line),
        Field::new("title", "Label", Line),
        Field::new("required", "Required", Check(true)),
        Field::new("description", "Help text", Line).rare(),
        DEFAULT,
        CHOICES,
        Field::new("suggest", "SQL for suggestions", Code(2))
            .hint("What was typed so far is :value.")
            .for_developers()
            .rare(),
    ],
    ..Group::PLAIN
};

pub const EXAMPLES: Group = Group {
    key: "examples",
    legend: "Examples",
    noun: "example",
    fields: &[
        Field::new("name", "Name of the example", Line),
        Field::new("values", "Values", Json).rare(),
        Field::new("contains", "Contains", Lines).hint("One phrase to a line."),
        Field::new("doesNotContain", "Does not contain", Lines).hint("One phrase to a line."),
        Field::new("maxWords", "Most words", Number),
        Field::new("maxCharacters", "Most characters", Number),
        Field::new("meets", "A model judges", Lines).hint("One sentence to a line, such as: It offers a next step."),
    ],
    ..Group::PLAIN
};

pub const VARIABLES: Group = Group {
    key: "parameters",
    legend: "Variables",
    hint: "Each {variable} in the address is one.",
    noun: "variable",
    can_add: false,
    fields: &[
        Field::new("name", "Variable", Line),
        PARAMETER_TYPE,
        ITEM_TYPE,
        DEFAULT,
        CHOICES,
        KEYWORDS,
    ],
    ..Group::PLAIN
};

pub const PARAMETERS: Group = Group {
    key: "parameters",
    legend: "Parameters",
    hint: "Each :name in the SQL becomes one.",
    noun: "parameter",
    fields: &[
        Field::new("name", "Parameter", Line),
        Field::new("description", "What the model should send", Line),
        PARAMETER_TYPE,
        ITEM_TYPE,
        Field::new("required", "Required", Check(true)),
        DEFAULT,
        CHOICES,
        KEYWORDS,
    ],
    ..Group::PLAIN
};

pub const PROMPT: FormLayout = FormLayout {
    main: &[
        TITLE,
        FormPart::Group(MESSAGES),
        FormPart::Group(ARGUMENTS),
        DESCRIPTION,
        FormPart::Group(EXAMPLES),
    ],
    advanced: &[
        NAME,
        FOLDER,
        COLLECTIONS,
        LOCKED,
        RECORD_ARGUMENTS,
        one(Field::new("source", "Source for suggestions", Source).for_developers()),
        ASK,
        ANSWERS,
        ICONS,
    ],
};

const DOCUMENT_ADVANCED: &[FormPart] = &[
    NAME,
    URI,
    MIME_TYPE,
    FOLDER,
    COLLECTIONS,
    LOCKED,
    LISTED,
    TTL,
    LAST_MODIFIED,
    ICONS,
];

pub const DOCUMENT: FormLayout = FormLayout {
    main: &[
        TITLE,
        one(Field::new("text", "Text", Text(16)).hint("Plain text or Markdown.")),
        DESCRIPTION,
        AUDIENCE,
        PRIORITY,
    ],
    advanced: DOCUMENT_ADVANCED,
};

pub const FILE: FormLayout = FormLayout {
    main: &[TITLE, DESCRIPTION, AUDIENCE, PRIORITY],
    advanced: DOCUMENT_ADVANCED,
};

pub const REPORT: FormLayout = FormLayout {
    main: &[
        TITLE,
        DESCRIPTION,
        SOURCE,
        one(Field::new("sql", "SQL", Code(6)).hint("One statement. It runs each time the report is read.")),
        ROW_SHAPE,
    ],
    advanced: &[
        NAME,
        URI,
        ROW_TEXT,
        BLOB_COLUMN,
        MIME_TYPE,
        COLUMNS,
        FOLDER,
        COLLECTIONS,
        LOCKED,
        LISTED,
        AUDIENCE,
        PRIORITY,
        LAST_MODIFIED,
        TTL,
        MAX_ROWS,
        MAX_BYTES,
        TIMEOUT,
        ICONS,
    ],
};

pub const TEMPLATE: FormLayout = FormLayout {
    main: &[
        TITLE,
        DESCRIPTION,
        one(Field::new("uriTemplate", "Address", Line).hint("With a {variable} for the key, as in shop://orders/{id}")),
        SOURCE,
        one(Field::new("sql", "SQL for one row", Code(5)).hint("Such as SELECT * FROM orders WHERE id = :id")),
        FormPart::Group(VARIABLES),
        one(Field::new("list", "SQL for the listing", Code(3))
            .hint("Optional. It lets people pick a row. Select the variables, and a column named title.")),
    ],
    advanced: &[
        NAME,
        one(Field::new("listOrder", "Order of the listing", Commas)
            .hint("Its columns. A - before one puts the highest first.")),
        ROW_SHAPE,
        ROW_TEXT,
        BLOB_COLUMN,
        MIME_TYPE,
        COLUMNS,
        FOLDER,
        COLLECTIONS,
        LOCKED,
        AUDIENCE,
        PRIORITY,
        LAST_MODIFIED,
        TTL,
        MAX_ROWS,
        MAX_BYTES,
        TIMEOUT,
        ICONS,
    ],
};

/// Only an open row shows its fields, so that a skill of hundreds of files stays a short form.
pub const FILES: Group = Group {
    key: "files",
    legend: "Files",
    hint: "What the instructions refer to: guides, examples, templates or scripts. The assistant reads one only when \
           it needs it.",
    noun: "file",
    required_key: None,
    fields: &[
        Field::new("path", "File name", Line).hint("It may start with folders, as in references/prices.md"),
        Field::new("text", "Text of the file", Code(10)),
        Field::new("executable", "It is a program that can be started", Check(false)),
        Field::new("document", "Document", Line),
        Field::new("open", "Open", Check(false)),
    ],
    ..Group::PLAIN
};

pub const SKILL: FormLayout = FormLayout {
    main: &[
        one(Field::new("title", "Name", Line)),
        one(
            Field::new("description", "When should the assistant use this?", Text(3))
                .hint("It decides by this alone. Say what the skill does, and what people ask when they need it."),
        ),
        one(Field::new("text", "Instructions", Text(8))
            .hint("The steps to follow, as you would tell a new colleague. Plain text or Markdown.")),
        FormPart::Group(FILES),
    ],
    advanced: &[
        one(Field::new("name", "Short name", Line)
            .hint("What apps call it: a-z, 0-9 and single hyphens. Left empty, it is made for you.")),
        FOLDER,
        COLLECTIONS,
        LOCKED,
        one(Field::new("frontMatter", "Other front matter", Code(3))
            .hint("YAML for SKILL.md, such as license: MIT. Apps get it as it is.")),
        ICONS,
    ],
};

const YES_NO: &[(&str, &str)] = &[("", "Not said"), ("true", "Yes"), ("false", "No")];

pub const TOOL: FormLayout = FormLayout {
    main: &[
        TITLE,
        one(Field::new("description", "Description", Text(2))
            .hint("The model chooses by this. Say what the tool does and when to use it.")),
        SOURCE,
        one(Field::new("sql", "SQL", Code(7)).hint("One statement, with :name for each parameter.")),
        FormPart::Group(PARAMETERS),
        one(Field::new(
            "returns",
            "Gives",
            Choice(&[
                ("", "All rows"),
                ("row", "The first row"),
                ("value", "One value"),
                ("content", "Content blocks"),
            ]),
        )),
        one(Field::new("link", "Link each row to", Line).hint("Optional. An address such as shop://orders/{id}")),
        one(Field::new("writes", "It changes rows", Check(false))
            .hint("Its source must be writable. You can make it so under Data.")),
        ASK,
    ],
    advanced: &[
        NAME,
        ANSWERS,
        ROW_TEXT,
        COLUMNS,
        FOLDER,
        COLLECTIONS,
        LOCKED,
        MAX_ROWS,
        MAX_BYTES,
        TIMEOUT,
        RECORD_ARGUMENTS,
        one(Field::new("cacheMs", "How long a result may be reused", Number).hint("In milliseconds.")),
        one(Field::new("inputSchema", "Input schema", Json).hint("A whole JSON Schema, in place of the parameters.")),
        one(Field::new("outputSchema", "Output schema", Json).hint("Left empty, it follows from the columns.")),
        one(Field::new("annotations.title", "Caption in older apps", Line)),
        one(Field::new("annotations.readOnlyHint", "Only reads", Choice(YES_NO))),
        one(Field::new(
            "annotations.destructiveHint",
            "May destroy data",
            Choice(YES_NO),
        )),
        one(Field::new(
            "annotations.idempotentHint",
            "Safe to repeat",
            Choice(YES_NO),
        )),
        one(Field::new(
            "annotations.openWorldHint",
            "Reaches outside systems",
            Choice(YES_NO),
        )),
        ICONS,
    ],
};
