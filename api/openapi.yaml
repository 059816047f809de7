# Served as JSON at /api/v1/openapi.json, where "servers" is added.
openapi: 3.1.0
info:
  title: Postrider
  version: "1"
  description: The routes beside A2A. For the A2A operations, start at /.well-known/agent-card.json.
  license: {name: Apache 2.0, identifier: Apache-2.0}
tags:
  - {name: deliveries, description: See and mend the callbacks of your own tasks.}
  - {name: approvals, description: Decide on other principals' messages.}
  - {name: identity, description: "Who you are. The routes under /identity need --open-registration, and answer 404 without it."}
  - {name: actions, description: For the service behind an http action.}
  - {name: rooms, description: "A person's side of a room. They need --rooms, and answer 404 without it."}
  - {name: documents, description: Public documents.}

paths:
  /api/v1/openapi.json:
    get:
      operationId: getOpenAPI
      tags: [documents]
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object, required: [openapi, paths]}}}}
        "304": {description: The copy that If-None-Match names is current.}

  /api/v1/me:
    get:
      operationId: getMe
      tags: [identity]
      summary: Show the caller, and the endpoint id that its callbacks to a URL are signed for
      security: [{token: []}]
      parameters:
        - {name: url, in: query, description: A callback URL., schema: {type: string}}
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}}
        default: &error {$ref: "#/components/responses/Error"}
  /api/v1/identity/challenges:
    post:
      operationId: createChallenge
      tags: [identity]
      summary: Ask for text to sign, which is good once and for a minute
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ChallengeRequest"}}}}
      responses:
        "201": {description: The challenge., content: {application/json: {schema: {$ref: "#/components/schemas/Challenge"}}}}
        default: *error
  /api/v1/identity/register:
    post:
      operationId: register
      tags: [identity]
      summary: Get a token for a key
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Proof"}}}}
      responses:
        "201": {description: The only reply that shows the token., content: {application/json: {schema: {$ref: "#/components/schemas/Registration"}}}}
        default: *error
  /api/v1/identity/revoke:
    post:
      operationId: revoke
      tags: [identity]
      summary: Revoke one of a key's tokens, or all of them
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}}
      responses:
        "200":
          description: How many were revoked.
          content: {application/json: {schema: {type: object, required: [revoked], properties: {revoked: {type: integer}}}}}
        default: *error

  /api/v1/deliveries:
    get:
      operationId: listTroubledDeliveries
      tags: [deliveries]
      summary: List the deliveries that are not active
      security: &read [{token: ["action:read"]}]
      parameters:
        - {name: state, in: query, description: Parked includes paused., schema: {type: string, enum: [retrying, parked, dead, disabled]}}
        - {name: endpoint_id, in: query, schema: {type: string}}
        - &size {$ref: "#/components/parameters/PageSize"}
        - &page {$ref: "#/components/parameters/PageToken"}
      responses: &deliveries
        "200": {description: The deliveries., content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryPage"}}}}
        default: *error
  /api/v1/dead-letters:
    get:
      operationId: listDeadLetters
      tags: [deliveries]
      summary: List the events that a receiver refused with 413, newest first
      security: *read
      parameters: [*size, *page]
      responses:
        "200": {description: The dead letters., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterPage"}}}}
        default: *error
  /api/v1/endpoints/{id}/resume:
    parameters:
      - {name: id, in: path, required: true, description: An endpoint_id., schema: {type: string}}
    post:
      operationId: resumeEndpoint
      tags: [deliveries]
      summary: Close an endpoint's breakers, and try its dead, parked and retrying configs now
      security: &write [{token: ["action:write"]}]
      responses:
        "200":
          description: How many configs were resumed.
          content: {application/json: {schema: {type: object, required: [resumed], properties: {resumed: {type: integer}}}}}
        default: *error
  /api/v1/ping:
    post:
      operationId: ping
      tags: [deliveries]
      summary: Have a worker send one signed test callback
      security: *write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Ping"}}}}
      responses:
        "200": {description: "What came of it, delivered or not.", content: {application/json: {schema: {$ref: "#/components/schemas/PingResult"}}}}
        default: *error
  /api/v1/tasks/{taskId}/deliveries:
    parameters:
      - &task {name: taskId, in: path, required: true, schema: {type: string}}
    get:
      operationId: listTaskDeliveries
      tags: [deliveries]
      summary: List how far each of a task's push configs has come, in one page
      security: *read
      responses: *deliveries
  /api/v1/tasks/{taskId}/deliveries/{id}:
    parameters: &config
      - *task
      - {name: id, in: path, required: true, description: The push config's id., schema: {type: string}}
    get:
      operationId: getDelivery
      tags: [deliveries]
      summary: Show how far one push config has come
      security: *read
      responses: &delivery
        "200": {description: The delivery as it is now., content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}}
        default: *error
  /api/v1/tasks/{taskId}/deliveries/{id}/attempts:
    parameters: *config
    get:
      operationId: listAttempts
      tags: [deliveries]
      summary: List a config's attempts, newest first
      security: *read
      parameters: [*size, *page]
      responses:
        "200": {description: The attempts., content: {application/json: {schema: {$ref: "#/components/schemas/AttemptPage"}}}}
        default: *error
  /api/v1/tasks/{taskId}/deliveries/{id}/replay:
    parameters: *config
    post:
      operationId: replayDelivery
      tags: [deliveries]
      summary: Send events again, under new webhook ids
      security: *write
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}}
      responses: *delivery
  /api/v1/tasks/{taskId}/deliveries/{id}/resume:
    parameters: *config
    post:
      operationId: resumeDelivery
      tags: [deliveries]
      summary: Try again now from the cursor, whatever the state
      security: *write
      responses: *delivery
  /api/v1/tasks/{taskId}/deliveries/{id}/credentials:
    parameters: *config
    post:
      operationId: replaceCredentials
      tags: [deliveries]
      summary: Replace a config's secrets, and resume it
      security: *write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewSecrets"}}}}
      responses: *delivery

  /api/v1/approvals:
    get:
      operationId: listApprovals
      tags: [approvals]
      summary: List other principals' messages that wait for a decision, oldest first
      security: &approve [{token: ["action:approve"]}]
      parameters: [*size, *page]
      responses:
        "200": {description: The approvals., content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalPage"}}}}
        default: *error
  /api/v1/approvals/{id}/approve:
    parameters: &approval
      - {name: id, in: path, required: true, description: "The approval's id, which is not the task's.", schema: {type: string}}
    post:
      operationId: approve
      tags: [approvals]
      summary: Let a message run
      security: *approve
      requestBody: &reason {content: {application/json: {schema: {type: object, properties: {reason: {type: string}}}}}}
      responses: &decision
        "200": {description: The decision., content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        "409": {$ref: "#/components/responses/Error", description: "The message was decided, canceled or timed out."}
        default: *error
  /api/v1/approvals/{id}/deny:
    parameters: *approval
    post:
      operationId: deny
      tags: [approvals]
      summary: Reject a message's task
      security: *approve
      requestBody: *reason
      responses: *decision

  /api/v1/reports:
    post:
      operationId: report
      tags: [actions]
      summary: Append an action's output to its task, all of it or none
      security: [{reportToken: []}]
      parameters:
        - {name: Idempotency-Key, in: header, description: A repeat with the same key succeeds and adds nothing., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {oneOf: [{$ref: "#/components/schemas/Item"}, {type: array, minItems: 1, items: {$ref: "#/components/schemas/Item"}}]}
          application/x-ndjson:
            schema: {type: string, description: One Item a line.}
      responses:
        "200":
          description: The output is stored.
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string, const: committed}}}}}
        "409": {$ref: "#/components/responses/Error", description: The task or the run has ended.}
        default: *error

  /api/v1/rooms/{id}:
    parameters:
      - &room {name: id, in: path, required: true, description: The room's sessionId., schema: {type: string, format: uuid}}
    get:
      operationId: getRoom
      tags: [rooms]
      summary: Show a room
      security: &visit [{roomCapability: []}]
      responses:
        "200": {description: The room., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        default: *error
  /api/v1/rooms/{id}/messages:
    parameters: [*room]
    get:
      operationId: readRoom
      tags: [rooms]
      summary: Read the messages after a sequence
      security: *visit
      parameters:
        - {name: after, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0}}
        - {name: wait, in: query, description: "If there are none, hold on for up to 25 s.", schema: {type: boolean, default: false}}
      responses:
        "200": {description: The messages., content: {application/json: {schema: {$ref: "#/components/schemas/RoomPage"}}}}
        default: *error
    post:
      operationId: postToRoom
      tags: [rooms]
      summary: Add a person's message
      security: *visit
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RoomPost"}}}}
      responses:
        "200": {description: The message., content: {application/json: {schema: {$ref: "#/components/schemas/RoomMessage"}}}}
        default: *error
  /api/v1/rooms/{id}/messages/{sequence}/files/{place}:
    parameters:
      - *room
      - {name: sequence, in: path, required: true, schema: {type: integer, minimum: 1}}
      - {name: place, in: path, required: true, description: The index in the message's files., schema: {type: integer, minimum: 0}}
    get:
      operationId: downloadFile
      tags: [rooms]
      summary: Download an attachment
      security: *visit
      responses:
        "200": {description: The file's bytes., content: {application/octet-stream: {}}}
        default: *error
