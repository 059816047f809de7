skills:
  - id: shout
    description: Repeats a text in capitals, word by word
    http: {url: "http://127.0.0.1:9000/run"}
    idempotent: true
