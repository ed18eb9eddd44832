format: 1
resources:
  - {name: policy, uri: "docs://policy", mimeType: text/markdown, text: Returns are free for 30 days.}
skills:
  - name: returns
    description: "Handles a return: use it when a customer wants to send something back."
    frontMatter: |
      license: MIT
      metadata: {version: "1.0", team: support}
    text: Follow references/policy.md, and work out the refund with scripts/refund.py.
    files:
      - {path: references/policy.md, document: policy}
      - {path: scripts/refund.py, text: print(0), executable: true}
      - {path: assets/pixel.bin, blob: AP8=}
  - {name: greeting, description: Greets a customer., text: Say hello.}
