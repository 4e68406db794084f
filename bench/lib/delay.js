import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * Relays TCP to the server at `url`, and holds each piece back for half of a round trip.
 * @param {string} url
 * @param {number} roundTripMs
 */
export async function startDelay(url, roundTripMs) {
  const address = new URL(url);
  const target = { host: address.hostname, port: Number(address.port), noDelay: true };
  /** @type {(from: import("node:net").Socket, to: import("node:net").Socket) => void} */
  const relay = (from, to) => {
    from.on("data", (piece) => setTimeout(() => to.write(piece), roundTripMs / 2));
    from.on("close", () => setTimeout(() => to.destroy(), roundTripMs / 2));
    from.on("error", () => from.destroy());
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect(target);
    relay(near, far);
    relay(far, near);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  address.port = String(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
  return address.href;
}
