# Each case sends a form from a page that was loaded before a colleague's change. That change must survive.
# The test fails if a route that takes a form is missing here, so that no new form goes unchecked.
#
# The test opens `page`, uploads `upload` if given, and sends the requests in `meanwhile` to the API. It then fills in
# `type` and presses the button `press`. The response must contain `says`, and the API's answer at each path in `holds`
# must match. The requests in `then` must succeed.

tried:
  - page: /settings
    meanwhile: [PATCH, "", {settings: {review: true}}]
    type: {title: Renamed}
    press: Save settings
    says: Settings saved
    holds: {"": {settings: {review: true}, title: Renamed}}
  - page: /settings
    meanwhile: [PATCH, "", {title: Theirs}]
    type: {title: Mine}
    press: Save settings
    says: someone changed
    holds: {"": {title: Theirs}}
  - page: /settings/hosting
    meanwhile: [PATCH, /hosting, {quotas: {items: 50}}]
    type: {streams: "7"}
    press: Save hosting
    says: Hosting saved
    holds: {/hosting: {quotas: {items: 50, streams: 7}}}
  - page: /settings/members/1
    meanwhile: [PUT, /members/kept@example.test, {role: member, collections: [support]}]
    type: {attributes: region=EU}
    press: Save member
    says: Member saved
    holds: {/members/kept@example.test: {role: member, collections: [support], attributes: {region: EU}}}
  - page: /settings/members
    meanwhile: [POST, /invitations, {email: new@example.test, role: editor}]
    press: Withdraw
    says: renewed since
    holds: {/invitations: {items: [{role: editor}]}}
  - page: /connect
    meanwhile: [DELETE, /tokens/laptop, null, POST, /tokens, {name: laptop}]
    press: Revoke
    says: revoked already
    holds: {/tokens: {items: [{name: laptop}]}}
  - page: /connect
    meanwhile: [POST, /tokens, {name: phone, collections: [support]}]
    type: {name: phone}
    press: Create token
    says: already
    holds: {/tokens: {items: [{name: laptop}, {collections: [support]}]}}

  - page: /prompts/new
    meanwhile: [PUT, /prompts/welcome, {text: Theirs}]
    type: {title: Welcome, "messages[0].content": Mine}
    press: Publish
    says: Published
    holds: {/prompts/welcome: {definition: {text: Theirs}}, /prompts/welcome-2: {definition: {text: Mine}}}
  - page: /prompts/1
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    type: {"messages[0].content": Mine}
    press: Publish
    says: changed this while you were writing
    holds: {/prompts/greet: {definition: {text: Theirs}}}
  - page: /prompts/1
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    type: {description: Mine}
    press: Publish
    says: Those changes are kept
    holds: {/prompts/greet: {definition: {text: Theirs, description: Mine}}}
  - page: /prompts/1
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    press: Delete
    says: Nothing was changed
    holds: {/prompts/greet: {definition: {text: Theirs}}}
  - page: /prompts/1/history
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    press: Restore
    says: Nothing was changed
    holds: {/prompts/greet: {definition: {text: Theirs}}}
  - page: /prompts/2
    meanwhile: [PUT, "/prompts/drafted?draft=true", {text: Theirs}]
    press: Discard draft
    says: Nothing was changed
    holds: {/prompts/drafted: {definition: {text: Theirs}}}
  - page: /prompts/2
    meanwhile: [DELETE, /prompts/drafted/draft, null]
    type: {title: Mine}
    press: Publish
    says: Someone changed this while you were writing
    holds: {/prompts/drafted: {definition: {text: Published, title: $absent}}}
  - page: /prompts/2
    meanwhile: [DELETE, /prompts/drafted, null]
    press: Discard draft
    says: someone has moved this to the trash
    holds: {/trash/prompts: {items: [{}, {}]}}
  - page: /prompts/1/history
    in_review: true
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    press: Restore
    says: token writer has a draft that waits for review
    holds: {/prompts/greet: {review: {state: waiting}}}
  - page: /prompts
    meanwhile: [PUT, "/prompts/drafted?draft=true", {text: Theirs}]
    type: {item.2: $item.2}
    press: Publish selected
    says: Nothing was changed
    holds: {/prompts/drafted: {publishedVersion: 3, definition: {text: Theirs}}}
  - page: /prompts/2/review
    in_review: true
    meanwhile: [PUT, /prompts/drafted, {text: Theirs}]
    press: Approve
    says: changed the draft while you were reading
    holds: {/prompts/drafted: {publishedVersion: 3, definition: {text: Theirs}}}
  - page: /prompts?trash=true
    meanwhile: [PUT, /prompts/old, {text: Theirs}]
    press: Restore
    says: named old-2
    holds: {/prompts/old: {definition: {text: Theirs}}, /prompts/old-2: {definition: {text: Old}}}
  - page: /import
    upload: [Check the files, bundle.yaml, "format: 1\nprompts: [{name: greet, text: Imported}]"]
    meanwhile: [PUT, /prompts/greet, {text: Theirs}]
    press: Import and publish
    says: since you looked
    holds: {/prompts/greet: {definition: {text: Theirs}}}
  - page: /import
    upload: [Check the files, bundle.yaml, "format: 1\nworkspace: {review: false}\nprompts: [{name: new, text: x}]"]
    meanwhile: [PATCH, "", {settings: {review: true}}]
    press: Import and publish
    says: setting review from on to off
    holds: {"": {settings: {review: true}}}

  - page: /data
    upload: [Upload, sheet.csv, "id,name\n1,mine"]
    meanwhile: [PUT, /sources/sheet/file, "id,theirs\n1,x"]
    press: Replace
    says: other than you were shown
    holds: {}
    then: [PUT, /tools/third, {source: sheet, sql: SELECT theirs FROM sheet}]
  - page: /data/database?change=db
    meanwhile: [PUT, /sources/db, {url: $other, writable: true}]
    type: {url: $source}
    press: Save address
    says: changed
    holds: {/sources: {items: [{writable: true}, {name: sheet}]}}
  - page: /data
    meanwhile: [PUT, /sources/db, {url: $other}]
    press: Make writable
    says: Nothing was changed
    holds: {/sources: {items: [{writable: false}, {name: sheet}]}}
  - page: /data
    meanwhile: [PUT, /sources/db, {url: $other}]
    press: Remove
    says: Nothing was changed
    holds: {/sources: {items: [{name: db}, {name: sheet}]}}
  - page: /data
    meanwhile: [PUT, /tools/third, {source: sheet, sql: SELECT 3}]
    press: Withdraw all
    says: Other items still read
    holds: {/tools: {items: [{name: third}]}}
  - page: /tables/new?source=sheet&table=sheet
    meanwhile: [PUT, /tables/theirs, {source: sheet, table: sheet, only: {name: caller_email}}]
    press: Publish
    says: exposed meanwhile
    holds: {/tables: {items: [{name: theirs}]}}
  - page: /data/expose?source=sheet
    meanwhile: [PUT, /tables/theirs, {source: sheet, table: sheet, only: {name: caller_email}}]
    press: Publish
    says: exposed already
    holds: {/tables: {items: [{name: theirs}]}}
  - page: /data/expose?source=sheet
    meanwhile: [PUT, /sources/sheet/file, "id,name,salary\n1,x,9"]
    press: Publish
    says: have changed since you opened this
    holds: {/tables: {items: []}}

# These forms need no case, because they carry nothing that could be out of date. Each key gives the reason.
stateless:
  They sign in or out, or prove themselves with a password or a link that works once:
    - /login
    - /logout
    - /setup
    - /setup/{code}
    - /account
    - /invitation/{code}
    - /reset/{code}
    - /oauth/authorize
  Programs post to them:
    - /oauth/register
    - /oauth/token
    - /oauth/revoke
  They only add, and a file that may be there already goes to the import's preview:
    - /workspaces
    - /w/{workspace}/files
    - /w/{workspace}/settings/members
  They do one thing that the button names, to something whose id is never used again:
    - /installation/accounts
    - /w/{workspace}/connect/apps
    - /w/{workspace}/connect/drafts
    - /w/{workspace}/{kind}/{id}/compare
    - /w/{workspace}/advice/library-tools
    - /w/{workspace}/{kind}/{id}/move
    - /w/{workspace}/{kind}/undo
  They change nothing:
    - /w/{workspace}/connect/view-as
    - /w/{workspace}/{kind}/{id}/ask
    - /w/{workspace}/chat
  The API cannot make the colleague's change, so the tests in `evaluation` send them from an old tab:
    - /w/{workspace}/settings/model
    - /w/{workspace}/{kind}/{id}/suggest
    - /w/{workspace}/suggestions/{id}
  They need a second workspace or a provider, so the tests in `hosting` send them from an old tab:
    - /w/{workspace}/library/{id}
    - /w/{workspace}/settings/libraries
    - /w/{workspace}/settings/sign-in
