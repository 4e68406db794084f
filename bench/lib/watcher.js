import WebSocket from "ws";
import { AUTHORIZATION } from "./systems.js";

const LIVE = ["queued", "running", "waiting"];

/**
 * Follows a run on Forge's websocket. `ended` rejects if the socket closes before the run ends,
 * unless `leave` closed it.
 * @param {string} url
 * @param {string} id
 * @param {{onAttach: () => void, onText: (text: string) => void}} listener
 */
export function watch(url, id, listener) {
  const address = `${url.replace("http", "ws")}/api/live?run=${id}`;
  const socket = new WebSocket(address, { headers: AUTHORIZATION, perMessageDeflate: false });
  /** @type {PromiseWithResolvers<void>} */
  const { promise, resolve, reject } = Promise.withResolvers();
  let seq = 0;
  socket.on("open", () => listener.onAttach()).on("error", reject);
  socket.on("close", () => reject(new Error("Forge dropped a watcher before its run had ended.")));
  socket.on("message", (data) => {
    const { events = [], run } = JSON.parse(String(data));
    for (const event of events) {
      if (event.seq !== ++seq) reject(new Error(`A watcher got event ${event.seq}, not ${seq}.`));
      if (event.type === "text") listener.onText(event.text);
    }
    if (run && !LIVE.includes(run.status)) resolve();
  });
  return { ended: promise.finally(() => socket.close()), leave: resolve };
}
