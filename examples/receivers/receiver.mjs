// Receives Postrider's callbacks with the stock standardwebhooks library.
// Usage: node receiver.mjs SERVER PRINCIPAL [PORT], with any token in PUSH_TOKEN.
import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { WebhookAsymmetric } from "standardwebhooks";

const [serverURL, principal, port = "18070"] = process.argv.slice(2);
const token = process.env.PUSH_TOKEN;
const maxBody = 17 * 2 ** 20;

/** @param {string} text */
const sha256 = (text) => createHash("sha256").update(text).digest();

/**
 * Your work goes here. If it throws, Postrider sends the event again.
 * @param {number} number 0 for a ping
 * @param {object} event
 */
async function handle(number, event) {
  console.log(JSON.stringify({ number, event }));
}

/** @type {Promise<WebhookAsymmetric>} */
let keys;
let fetchedAt = -Infinity;

/** @param {number} maxAge in milliseconds */
function verifier(maxAge) {
  if (performance.now() - fetchedAt > maxAge) {
    fetchedAt = performance.now();
    keys = fetch(`${serverURL}/.well-known/webhook-keys.json`, { redirect: "error", signal: AbortSignal.timeout(5000) })
      .then((response) => response.json())
      .then((published) => new WebhookAsymmetric(endpointID, published.keys));
  }
  return keys;
}

/** @type {Map<string, Promise<number>>} the last number handled, by the prefix of the webhook-id */
const handled = new Map();

/** @param {import("node:http").IncomingMessage} request @returns {Promise<number>} the status */
async function receive(request) {
  const { headers } = request;
  if (token && !timingSafeEqual(sha256(headers["x-a2a-notification-token"] ?? ""), sha256(token))) return 401;
  if (!headers["content-length"]) return 411;
  if (Number(headers["content-length"]) > maxBody) return 413;
  const body = Buffer.concat(await request.toArray());

  const verify = async (maxAge) => (await verifier(maxAge)).verify(body, headers, { jsonParse: true });
  const event = await verify(300_000).catch(() => verify(1000)).catch(console.error); // The key may be new.
  if (!event) return 401;

  // Each event waits for the one before it, so a duplicate learns what came of its twin.
  const prefix = headers["webhook-id"].split("_")[0];
  const number = Number(headers["webhook-id"].split("_")[1]);
  const before = handled.get(prefix) ?? Promise.resolve(-1);
  const after = before.then((last) => (number > last ? handle(number, event).then(() => number) : last));
  handled.delete(prefix); // So that the longest quiet comes first.
  handled.set(prefix, after.catch(() => before));
  if (handled.size > 100_000) handled.delete(handled.keys().next().value);
  await after;
  return 204;
}

const server = createServer(async (request, response) => {
  response.writeHead((await receive(request).catch(console.error)) ?? 500).end();
});
await once(server.listen(Number(port), "127.0.0.1"), "listening");

// Behind a proxy, ORIGIN is that of the push config's url, such as https://hooks.example.com.
const origin = process.env.ORIGIN ?? `http://127.0.0.1:${server.address().port}`;
const endpointID = "ep_" + sha256(`${principal}\n${origin}`).toString("hex").slice(0, 32);
console.error(`msg=ready url=${origin}`);
