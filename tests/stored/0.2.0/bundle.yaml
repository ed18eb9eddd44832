format: 1
bundle: kept
workspace:
  instructions: Be brief.
  libraryTools: true
  review: false
  attributes:
    stores:
      type: array
      items:
        type: integer
  cache:
    tools/list:
      ttlMs: 5000
      scope: public
prompts:
- name: reply
  title: Reply 真
  collections:
  - support
  folder: Support
  arguments:
  - name: id
    description: Order
  - name: tone
    default: warm
    choices:
    - warm
    - formal
  messages:
  - role: user
    resource: orders://{{id}}
  - role: user
    link: docs://voice
  - role: user
    media: docs://logo
  - role: assistant
    text: "{{> voice}} {{#tone}}Be {{tone}}.{{/tone}}"
resources:
- name: voice
  collections:
  - support
  uri: docs://voice
  annotations:
    priority: 0.8
  text: Teapots are fragile.
- name: logo
  collections:
  - support
  uri: docs://logo
  mimeType: image/png
  listed: false
  blob: AP8A
templates:
- name: order
  collections:
  - support
  source: orders
  uriTemplate: orders://{id}
  parameters:
  - name: id
    type: integer
  listOrder:
  - -id
  sql: SELECT * FROM orders WHERE id = :id AND store IN (:caller_stores)
  list: SELECT id, 'Order ' || id AS title FROM orders WHERE store IN (:caller_stores)
tools:
- name: totals
  collections:
  - support
  source: orders
  columns:
    total:
      type: decimal
      scale: 2
  parameters:
  - name: least
    type: number
    default: 0
    minimum: 0
  link: orders://{id}
  cacheMs: 1000
  sql: SELECT id, total FROM orders WHERE total > :least
- name: asked
  returns: value
  ask:
  - key: why
    message: Why?
    fields:
    - name: reason
  sql: SELECT :reason
tables:
- name: sales
  recordArguments: true
  source: orders
  table: orders
  key: []
  columns:
  - id
  - store
  - total
  only:
    store: caller_stores
  listed: false
skills:
- name: returns
  description: Handles a return.
  text: Follow voice.md, and run refund.py.
  files:
  - path: refund.py
    executable: true
    text: print(0)
  - path: voice.md
    document: voice
