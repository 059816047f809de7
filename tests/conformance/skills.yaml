skills:
  - id: scenarios
    description: Acts out the scenario that a message's id names
    go: scenarios
    input_modes: [text/plain, application/json]
    output_modes: [text/plain, application/json]
