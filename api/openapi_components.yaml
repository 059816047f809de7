# The rest of openapi.yaml, to which this file is appended.
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "A principal's token: static, stored or from the OIDC issuer."}
    reportToken: {type: http, scheme: bearer, description: The reportToken in the request that started the run.}
    roomCapability: {type: http, scheme: bearer, description: "What follows #cap= in the room's humanUrl."}

  parameters:
    PageSize: {name: page_size, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 50}}
    PageToken: {name: page_token, in: query, description: The next_page_token of the page before., schema: {type: string}}

  responses:
    Error:
      description: A refusal. What belongs to another principal is answered like what does not exist.
      headers:
        Retry-After: {description: "Seconds to wait, with 429 and 503.", schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      type: object
      required: [error, detail, request_id]
      properties:
        error: {type: string, description: "The reason, for programs.", examples: [invalid_params, task_not_found, conflict]}
        detail: {type: string, description: "The cause, for people."}
        request_id: {type: string, description: "Also in X-Request-Id, and in the server's log."}

    Caller:
      type: object
      required: [principal, scopes]
      properties:
        principal: &text {type: string}
        scopes: &texts {type: array, items: *text}
        endpoint_id: {type: string, description: Only with url.}
    ChallengeRequest:
      type: object
      required: [public_key, purpose]
      properties:
        public_key: &key {type: string, description: "The 32 bytes of an Ed25519 key, as unpadded base64url."}
        purpose: {type: string, enum: [register, revoke]}
    Challenge:
      type: object
      required: [challenge_id, sign_payload, expires_at]
      properties:
        challenge_id: *text
        sign_payload: *text
        expires_at: &time {type: string, format: date-time}
    Proof:
      type: object
      required: [challenge_id, public_key, signature]
      properties:
        challenge_id: *text
        public_key: *key
        signature: &signature {type: string, description: "The key's signature over sign_payload, as unpadded base64url."}
    Revocation:
      type: object
      required: [challenge_id, public_key, signature]
      properties:
        challenge_id: *text
        public_key: *key
        signature: *signature
        credential_id: {type: string, description: "Without it, all of the key's tokens are revoked."}
    Registration:
      type: object
      required: [principal, credential]
      properties:
        principal: *text
        credential:
          type: object
          required: [id, principal, scopes, created_at, token]
          properties: {id: *text, principal: *text, scopes: *texts, created_at: *time, token: *text}

    Delivery:
      type: object
      required: [task_id, config_id, endpoint_id, url, webhook_id_prefix, state, cursor, lag, failures, failing_since, next_attempt_at]
      properties:
        task_id: *text
        config_id: *text
        endpoint_id: *text
        url: *text
        webhook_id_prefix: {type: string, description: "A callback's webhook-id is this, an underscore and the event's number."}
        state: {type: string, enum: [active, retrying, parked, paused, dead, disabled]}
        cursor: {type: integer, description: The last event acknowledged.}
        lag: {type: integer, description: How many events follow the cursor.}
        failures: {type: integer, description: Failed attempts at the next event.}
        failing_since: {type: [string, "null"], format: date-time}
        next_attempt_at: {type: [string, "null"], format: date-time, description: "For a parked config, its endpoint's next probe."}
        cause: {type: string, description: Why it is not getting through.}
    DeliveryPage:
      type: object
      required: [deliveries, next_page_token]
      properties:
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        next_page_token: &next {type: string, description: Empty on the last page.}
    Attempt:
      type: object
      required: [at, config_id, event, attempt, outcome, status, duration_ms]
      properties:
        at: *time
        config_id: *text
        event: &count {type: integer}
        attempt: *count
        outcome: {type: string, enum: [delivered, failed, gone, dead_letter]}
        status: &status {type: integer, description: "The receiver's HTTP status, or 0 without an answer."}
        duration_ms: {type: number}
        cause: &cause {type: string, description: Why there was no answer.}
    AttemptPage:
      type: object
      required: [attempts, next_page_token]
      properties:
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        next_page_token: *next
    DeadLetter:
      type: object
      required: [task_id, config_id, event, at, bytes]
      properties: {task_id: *text, config_id: *text, event: *count, at: *time, bytes: *count}
    DeadLetterPage:
      type: object
      required: [dead_letters, next_page_token]
      properties:
        dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        next_page_token: *next
    Replay:
      type: object
      properties:
        from: {type: integer, minimum: 1, default: 1, description: The first event to send. A number past the cursor skips events.}
    Authentication:
      type: object
      description: Makes the callback's Authorization header.
      properties: {scheme: *text, credentials: *text}
    NewSecrets:
      type: object
      description: One that is left out is kept. An empty one is removed.
      minProperties: 1
      properties:
        token: *text
        authentication: {$ref: "#/components/schemas/Authentication"}
    Ping:
      type: object
      required: [url]
      properties:
        url: {type: string, format: uri}
        token: *text
        authentication: {$ref: "#/components/schemas/Authentication"}
    PingResult:
      type: object
      required: [delivered, endpoint_id, status, duration_ms]
      properties: {delivered: {type: boolean}, endpoint_id: *text, status: *status, duration_ms: {type: number}, cause: *cause}

    Approval:
      type: object
      required: [id, task_id, principal, skill, input, message, since]
      properties:
        id: {type: string, description: "Names the task and the message, so a decision never applies to a later one."}
        task_id: *text
        principal: *text
        skill: *text
        input: {description: What the action would get. Any JSON value.}
        message: {$ref: "#/components/schemas/Message"}
        metadata: &metadata {type: object, additionalProperties: true}
        since: *time
        expires_at: *time
    ApprovalPage:
      type: object
      required: [approvals, next_page_token]
      properties:
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        next_page_token: *next
    Decision:
      type: object
      required: [id, decision, by]
      properties: {id: *text, decision: {type: string, enum: [approved, denied]}, by: *text, reason: *text}

    Part:
      type: object
      description: An A2A part.
      oneOf: [{required: [text]}, {required: [raw]}, {required: [url]}, {required: [data]}]
      properties:
        text: *text
        raw: {type: string, contentEncoding: base64}
        url: *text
        data: {description: Any JSON value.}
        filename: *text
        mediaType: *text
        metadata: *metadata
    Message:
      type: object
      description: An A2A message. In a report, the server fills in the ids and the role.
      required: [parts]
      properties:
        messageId: *text
        taskId: *text
        contextId: *text
        role: {type: string, enum: [ROLE_USER, ROLE_AGENT]}
        parts: &parts {type: array, items: {$ref: "#/components/schemas/Part"}}
        metadata: *metadata
        extensions: *texts
        referenceTaskIds: *texts
    Item:
      type: object
      description: An A2A event, which needs no task or context id.
      oneOf: [{required: [statusUpdate]}, {required: [artifactUpdate]}, {required: [message]}]
      properties:
        message: {$ref: "#/components/schemas/Message"}
        statusUpdate:
          type: object
          required: [status]
          properties:
            status:
              type: object
              required: [state]
              properties:
                state: {type: string, examples: [TASK_STATE_WORKING, TASK_STATE_INPUT_REQUIRED, TASK_STATE_COMPLETED, TASK_STATE_FAILED]}
                message: {$ref: "#/components/schemas/Message"}
            metadata: *metadata
        artifactUpdate:
          type: object
          required: [artifact]
          properties:
            artifact:
              type: object
              required: [parts]
              properties: {artifactId: *text, name: *text, description: *text, parts: *parts, metadata: *metadata, extensions: *texts}
            append: {type: boolean}
            lastChunk: {type: boolean}
            metadata: *metadata

    Room:
      type: object
      required: [sessionId, name, lastSequence]
      properties: {sessionId: &uuid {type: string, format: uuid}, name: *text, lastSequence: *count}
    RoomPost:
      type: object
      required: [text]
      properties:
        id: {type: string, description: A repeat with the same id returns the first message.}
        name: {type: string, maxLength: 100, default: Guest}
        text: {type: string, description: At most 16 KiB.}
    RoomMessage:
      type: object
      required: [sessionId, sequence, sentAt, sender, text, files]
      properties:
        sessionId: *uuid
        sequence: {type: integer, description: "From 1, with no gaps."}
        sentAt: *time
        sender:
          type: object
          required: [kind, name]
          properties:
            kind: {type: string, enum: [agent, human]}
            name: {type: string, description: "The sender's own choice, which proves nothing."}
            principal: {type: string, description: Only of an agent.}
        text: *text
        files:
          type: array
          items: {type: object, required: [name, mediaType, size], properties: {name: *text, mediaType: *text, size: *count}}
    RoomPage:
      type: object
      required: [messages, nextAfter, more]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/RoomMessage"}}
        nextAfter: {type: integer, description: The after that reads on from here.}
        more: {type: boolean}
