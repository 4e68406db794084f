// `fetch` costs several times the CPU, which the systems that are measured need.

import http from "node:http";

const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 1000 });

export class Client {
  /**
   * @param {string} url
   * @param {Record<string, string>} headers
   */
  constructor(url, headers = {}) {
    const { hostname, port } = new URL(url);
    this.address = { hostname, port };
    this.headers = headers;
  }

  /**
   * By default a POST if there is a body, and otherwise a GET.
   * @param {string} path
   * @param {unknown} [body]
   * @param {string} [method]
   * @returns {Promise<http.IncomingMessage>}
   */
  open(path, body, method = body ? "POST" : "GET") {
    const headers = body ? { ...this.headers, "content-type": "application/json" } : this.headers;
    return new Promise((resolve, reject) => {
      const request = http.request({ ...this.address, agent, method, path, headers }, (answer) => {
        if (Number(answer.statusCode) < 300) return resolve(answer);
        const refusal = `${method} ${path} gave ${answer.statusCode}`;
        readBody(answer).then((text) => reject(new Error(`${refusal}: ${text}`)), reject);
      });
      request.on("error", reject).end(body ? JSON.stringify(body) : undefined);
    });
  }

  /**
   * @param {string} path
   * @param {unknown} [body]
   * @param {string} [method]
   */
  async json(path, body, method) {
    return JSON.parse(String(await readBody(await this.open(path, body, method))));
  }
}

/**
 * @param {http.IncomingMessage} message
 * @returns {Promise<Buffer>}
 */
export function readBody(message) {
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const chunks = [];
    message.on("data", (chunk) => chunks.push(chunk));
    message.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}
