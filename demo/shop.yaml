format: 1
workspace:
  instructions: >-
    Helps the staff of Fern & Kettle, a tea shop, answer customers. Look up orders and products in the tables,
    and follow the returns policy and the house voice.

prompts:
  - name: reply-about-an-order
    title: Reply about an order
    description: Drafts a reply to a customer, from the order and the returns policy.
    source: shop
    arguments:
      - name: order
        title: Order number
        description: Such as 1004
        suggest: SELECT id FROM orders WHERE id LIKE :value || '%' ORDER BY id DESC
      - {name: question, title: What the customer asked}
      - {name: tone, title: Tone, choices: [warm, formal], default: warm}
    messages:
      - {role: user, resource: "shop://orders/{{order}}"}
      - {role: user, resource: "docs://returns"}
      - role: user
        text: |-
          The customer asks: {{question}}

          Write a {{tone}} reply, using the order and the policy above.

          {{> house-voice}}
    examples:
      - name: A return
        values: {order: "1004", question: Can I still send this back?}
        maxWords: 150
        meets: [It says how long the customer has to return the order.]
      - name: A formal complaint
        values: {order: "1004", question: I am not happy with my order., tone: formal}
        doesNotContain: [unfortunately]
  - name: describe-a-product
    title: Describe a product
    description: Writes two sentences about a product for the catalogue.
    source: shop
    arguments:
      - name: sku
        title: Product code
        description: Such as GRN-01
        suggest: SELECT sku FROM products WHERE sku LIKE :value || '%' ORDER BY sku
      - {name: audience, title: Who it is for, required: false}
    messages:
      - {role: user, resource: "shop://products/{{sku}}"}
      - role: user
        text: |-
          Describe this product in two sentences{{#audience}}, for {{audience}}{{/audience}}.

          {{> house-voice}}
  - name: summarise-feedback
    title: Summarise feedback
    description: Turns customers' comments into themes and next steps.
    arguments:
      - {name: comments, title: The comments}
    messages:
      - role: user
        text: |-
          Group these comments into themes. For each, give a count, one quotation and one thing we could do.

          {{comments}}
      - {role: assistant, text: "The most common theme is"}

resources:
  - name: returns
    uri: docs://returns
    title: Returns policy
    description: What can be sent back, and how refunds work.
    mimeType: text/markdown
    annotations: {audience: [user, assistant], priority: 0.8}
    text: |
      # Returns

      - Unopened tea and unused teaware can be returned within 30 days of delivery.
      - We replace anything that arrives damaged. A photograph is enough; nothing needs to be sent back.
      - If an order is more than 7 days late, we refund its shipping.
      - A refund reaches the original means of payment within 5 working days.
  - name: house-voice
    uri: docs://house-voice
    title: House voice
    description: How we write to customers. Prompts include it as a snippet.
    mimeType: text/markdown
    text: Use short sentences and plain words. Say what happens next, and when. Apologise once at most.
  - name: low-stock
    uri: shop://reports/low-stock
    title: Low stock
    description: Products with fewer than 25 left, as of now.
    source: shop
    sql: SELECT sku, name, in_stock FROM products WHERE in_stock < 25 ORDER BY in_stock
    returns: rows

templates:
  - name: order
    title: Order
    description: One order, with its lines and total.
    uriTemplate: shop://orders/{id}
    source: shop
    parameters: [{name: id, type: integer}]
    sql: |-
      SELECT o.id, o.customer, o.placed, o.status,
        json_group_array(json_object('product', p.name, 'quantity', l.quantity)) AS lines,
        sum(l.quantity * p.price) AS total
      FROM orders o JOIN order_lines l ON l.order_id = o.id JOIN products p USING (sku)
      WHERE o.id = :id
      GROUP BY o.id
    columns: {lines: {type: json}, total: {type: decimal, scale: 2}}
    list: SELECT id, 'Order ' || id || ', ' || customer AS title, placed FROM orders
    listOrder: [-placed]

tables:
  - name: products
    title: Products
    description: One row for each tea or piece of teaware. Prices are in euros.
    source: shop
    table: products
    label: name
    listOrder: [name]
  - name: orders
    title: Orders
    description: One row for each order. A returned order is not a sale.
    source: shop
    table: orders
    label: customer
    # The template above serves each order whole, with its lines.
    uriTemplate: shop://order-rows/{id}
    listed: false
  - name: order_lines
    title: Order lines
    description: One row for each product in an order. Its value is quantity times the product's price.
    source: shop
    table: order_lines
    links:
      - {name: order, columns: [order_id], to: orders}
      - {name: product, columns: [sku], to: products}
    listed: false

tools:
  - name: sales_by_category
    title: Sales by category
    description: Adds up sales for each product category over the last days. Returned orders do not count.
    source: shop
    sql: |-
      SELECT p.category, sum(l.quantity) AS units, sum(l.quantity * p.price) AS revenue
      FROM orders o JOIN order_lines l ON l.order_id = o.id JOIN products p USING (sku)
      WHERE o.status <> 'returned' AND o.placed >= date('now', '-' || :days || ' days')
      GROUP BY p.category ORDER BY revenue DESC
    parameters:
      - {name: days, type: integer, minimum: 1, default: 30, description: How many days to look back}
    columns: {units: {type: integer}, revenue: {type: decimal, scale: 2}}

skills:
  - name: handle-a-return
    title: Handle a return
    description: >-
      Decides whether an order can be returned, and writes the reply. Use it when a customer wants to send something
      back, asks for a refund, or says that an item arrived damaged.
    text: |
      1. Ask for the order number, and read the order at shop://orders/NUMBER.
      2. Decide by [the returns policy](references/returns.md). If it does not cover the case, say so and promise nothing.
      3. Start from the nearest of [our replies](references/replies.md), and fill in the order's details.
    files:
      - {path: references/returns.md, document: returns}
      - path: references/replies.md
        text: |
          # Replies

          ## We accept the return

          Of course. Send it back unopened, and we will refund you within 5 working days of its arrival.

          ## It arrived damaged

          We are sorry. Send us a photograph, and we will post a new one. You need not send anything back.

          ## It is too late

          This order was delivered more than 30 days ago, so we cannot take it back.
