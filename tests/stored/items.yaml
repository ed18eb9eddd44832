format: 1
bundle: kept
workspace:
  instructions: Be brief.
  libraryTools: true
  attributes: {stores: {type: array, items: {type: integer}}}
  cache: {tools/list: {ttlMs: 5000, scope: public}}
prompts:
  - name: reply
    title: Reply 真
    folder: Support
    collections: [support]
    arguments: [{name: id, description: Order}, {name: tone, choices: [warm, formal], default: warm}]
    messages:
      - {role: user, resource: "orders://{{id}}"}
      - {role: user, link: "docs://voice"}
      - {role: user, media: "docs://logo"}
      - {role: assistant, text: "{{> voice}} {{#tone}}Be {{tone}}.{{/tone}}"}
resources:
  - {name: voice, uri: "docs://voice", collections: [support], annotations: {priority: 0.8}, text: Teapots are fragile.}
  - {name: logo, uri: "docs://logo", collections: [support], mimeType: image/png, blob: AP8A, listed: false}
templates:
  - name: order
    uriTemplate: orders://{id}
    collections: [support]
    source: orders
    parameters: [{name: id, type: integer}]
    sql: SELECT * FROM orders WHERE id = :id AND store IN (:caller_stores)
    list: SELECT id, 'Order ' || id AS title FROM orders WHERE store IN (:caller_stores)
    listOrder: [-id]
tools:
  - name: totals
    collections: [support]
    source: orders
    sql: SELECT id, total FROM orders WHERE total > :least
    parameters: [{name: least, type: number, default: 0, minimum: 0}]
    columns: {total: {type: decimal, scale: 2}}
    link: orders://{id}
    cacheMs: 1000
  - name: asked
    sql: SELECT :reason
    returns: value
    ask: [{key: why, message: "Why?", fields: [{name: reason}]}]
skills:
  - name: returns
    description: Handles a return.
    text: Follow voice.md, and run refund.py.
    files: [{path: voice.md, document: voice}, {path: refund.py, text: print(0), executable: true}]
tables:
  - {name: sales, source: orders, table: orders, only: {store: caller_stores}, recordArguments: true}
