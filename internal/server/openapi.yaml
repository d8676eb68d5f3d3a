openapi: 3.1.0
info:
  title: sambatch
  version: "1"
  description: >-
    Upload an image once, and then ask for its masks. A server with a token needs it on every route but /health.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{}, {bearer: []}, {basic: []}]
paths:
  /v1/embeddings:
    post:
      operationId: createEmbedding
      summary: Encode an image
      requestBody:
        required: true
        description: The bytes of a JPEG, PNG, WebP, TIFF, GIF or BMP file. The content decides the format.
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "200":
          description: The embedding is ready. It stays until it is deleted, or the cache needs its room.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Embedding"}
          links:
            masks: {operationId: createMasks, parameters: {id: $response.body#/id}}
            facts: {operationId: getEmbedding, parameters: {id: $response.body#/id}}
            values: {operationId: getValues, parameters: {id: $response.body#/id}}
            delete: {operationId: deleteEmbedding, parameters: {id: $response.body#/id}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Full"}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getEmbedding
      summary: Describe an embedding
      responses:
        "200":
          description: Its image's size, its model and its maps.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Facts"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteEmbedding
      summary: Drop an embedding
      responses:
        "204": {description: It is gone. Requests that already have it go on.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings/{id}/values:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getValues
      summary: Fetch one of an embedding's maps
      parameters:
        - name: map
          in: query
          description: Leave it out for the main map. Only SAM 2 has the others.
          schema: {type: string, enum: ["", stride4, stride8]}
      responses:
        "200":
          description: A NumPy .npy file of float32, as a run saves it.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Full"}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings/{id}/masks:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: createMasks
      summary: Get the masks of prompts, or of every object
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Prompted"
                - $ref: "#/components/schemas/Automatic"
            examples:
              click: {value: {prompts: [{points: [[40, 60]]}], multimask: true}}
              box: {value: {prompts: [{box: [0, 0, 50, 80], class: cat}]}}
              automatic: {value: {points_per_side: 8}}
      responses:
        "200":
          description: A mask file, as a run saves it. Prompts' masks keep their order, and automatic ones come best first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Masks"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Full"}
        default: {$ref: "#/components/responses/Error"}
  /health:
    get:
      operationId: getHealth
      summary: See that the server is up
      security: []
      responses:
        "200":
          description: The model is loaded.
          content:
            application/json:
              schema:
                type: object
                required: [status, version]
                properties: {status: {const: ok}, version: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Count requests, queues, the cache and memory
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Fetch this file
      responses:
        "200":
          description: OpenAPI 3.1.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password of any user.}
  parameters:
    id:
      name: id
      in: path
      required: true
      schema: {type: string, minLength: 1}
  responses:
    Error:
      description: >-
        400 for a body that cannot be read, 401 without the token, 403 for a foreign Host or Origin, 408 for a slow
        body, 415 for a form, and 500 or 503 for the server's own failure.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NotFound:
      description: There is no such embedding, or it has left the cache.
      content: *error
    TooLarge:
      description: The body, the image or the masks are over a limit.
      content: *error
    Invalid:
      description: The image, a prompt or an option cannot be used.
      content: *error
    Full:
      description: The queue is full, and nothing was done.
      headers:
        Retry-After: {description: Seconds to wait., required: true, schema: {type: integer}}
      content: *error
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: "The cause, and the remedy."}
    Embedding:
      type: object
      required: [id, width, height]
      properties:
        id: {type: string, description: "Random, so that nobody else can guess it."}
        width: {type: integer, description: Of the upright image.}
        height: {type: integer}
    Facts:
      allOf:
        - $ref: "#/components/schemas/Embedding"
        - type: object
          required: [model, fingerprint, maps]
          properties:
            model: {type: string}
            fingerprint: {type: string, description: Identifies the weights.}
            maps:
              type: array
              items:
                type: object
                required: [name, shape]
                properties:
                  name: {type: string, description: Empty for the main map.}
                  shape: {type: array, items: {type: integer}}
    Name: {type: string, description: The reply's file_name. The default is the embedding's id.}
    Points:
      type: array
      maxItems: 1000
      description: Each is [x, y].
      items: {type: array, minItems: 2, maxItems: 2, items: {type: number}}
    Four: {type: array, minItems: 4, maxItems: 4, items: {type: number}}
    Prompt:
      type: object
      anyOf: [{required: [points]}, {required: [box]}]
      properties:
        points: {$ref: "#/components/schemas/Points"}
        labels:
          type: array
          description: "One for each point: 1 on the object, which is the default, or 0 on the background."
          items: {type: integer, enum: [0, 1]}
        box: {$ref: "#/components/schemas/Four", description: "[left, top, right, bottom]"}
        class: {type: [string, integer]}
        id: {description: Comes back as source_id.}
    Prompted:
      type: object
      required: [prompts]
      additionalProperties: false
      properties:
        image: {$ref: "#/components/schemas/Name"}
        prompts: {type: array, maxItems: 1024, items: {$ref: "#/components/schemas/Prompt"}}
        multimask: {type: boolean, default: false, description: Give three masks for each prompt.}
        coordinates:
          type: string
          enum: [pixels, fractions]
          description: Without it, they are fractions of the image if all are from 0 to 1, as in a prompt file.
    Automatic:
      type: object
      description: The options are those of Meta's SamAutomaticMaskGenerator.
      additionalProperties: false
      properties:
        image: {$ref: "#/components/schemas/Name"}
        points_per_side: {type: integer, minimum: 1, maximum: 128, default: 32}
        pred_iou_thresh: {type: number, minimum: 0, maximum: 1, description: "The default is 0.88, or 0.8 for SAM 2."}
        stability_score_thresh: {type: number, minimum: 0, maximum: 1, default: 0.95}
        stability_score_offset: {type: number, minimum: 0, maximum: 32767, default: 1}
        box_nms_thresh: {type: number, minimum: 0, maximum: 1, default: 0.7}
        min_mask_region_area: {type: integer, minimum: 0, maximum: 1000000000000, default: 0}
    Masks:
      type: object
      required: [image, annotations]
      properties:
        image:
          type: object
          required: [image_id, width, height, file_name]
          properties:
            image_id: {type: integer}
            width: {type: integer}
            height: {type: integer}
            file_name: {type: string}
        annotations: {type: array, items: {$ref: "#/components/schemas/Mask"}}
    Mask:
      type: object
      required: [id, segmentation, bbox, area, predicted_iou, stability_score]
      properties:
        id: {type: integer, description: Counts from 1.}
        segmentation:
          type: object
          description: COCO's run-length form, which pycocotools reads.
          required: [size, counts]
          properties:
            size: {type: array, items: {type: integer}, description: "[height, width]"}
            counts: {type: string}
        bbox: {$ref: "#/components/schemas/Four", description: "[left, top, width, height]"}
        area: {type: integer}
        predicted_iou: {type: number}
        stability_score: {type: number}
        point_coords: {$ref: "#/components/schemas/Points", description: The click that gave an automatic mask.}
        crop_box: {$ref: "#/components/schemas/Four"}
        prompt: {$ref: "#/components/schemas/Prompt", description: In pixels.}
        class: {type: string}
        source_id: {}
