// A profile's WebSocket, which comes back by itself.
import { get, path } from "../lib/api.js";

/** @typedef {Omit<import("../lib/transcript.js").Item, "role"> & {type: string, session?: string, status?: number, missing?: string[]}} Frame */

const firstWait = 250;
const longestWait = 5000;
const heartbeat = 15_000;

/**
 * @param {string} profile
 * @param {AbortSignal} signal
 * @param {{opened: () => void, frame: (frame: Frame) => void, closed: (finalReason?: string) => void}} on
 */
export function connect(profile, signal, on) {
  /** @type {WebSocket | undefined} */
  let socket;
  let wait = firstWait;
  let retry = 0;
  let heard = true;
  let unsent = 0;

  function open() {
    clearTimeout(retry);
    if (socket || signal.aborted) {
      return;
    }
    heard = true;
    socket = new WebSocket(location.origin.replace("http", "ws") + path`/api/v1/profiles/${profile}/ws`);
    socket.onopen = on.opened;
    socket.onmessage = ({ data }) => {
      /** @type {Frame} */
      const frame = JSON.parse(data);
      heard = true;
      wait = frame.type === "ack" || frame.type === "pong" ? firstWait : wait;
      on.frame(frame);
    };
    socket.onclose = ({ code, reason }) => {
      // A browser is not told why a socket was refused. This call signs out if the cookie is the cause.
      get("/server", { signal }).catch(() => {});
      if (code === 1008) {
        on.closed(reason);
      } else {
        restart();
      }
    };
  }

  function hangUp() {
    clearTimeout(retry);
    if (socket) {
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      socket = undefined;
    }
  }

  function restart() {
    hangUp();
    on.closed();
    retry = setTimeout(open, wait * (1 + Math.random() / 2));
    wait = Math.min(2 * wait, longestWait);
  }

  /** @param {object} frame Dropped while there is no connection; `opened` sends what is still needed. */
  function send(frame) {
    if (socket?.readyState === WebSocket.OPEN) {
      socket.send(JSON.stringify(frame));
    }
  }

  // After sleep or a change of network, a dead socket can look open for minutes.
  const pulse = setInterval(() => {
    if (socket && socket.readyState !== WebSocket.CLOSED) {
      const uploading = socket.bufferedAmount > 1000 || unsent > 1000;
      unsent = socket.bufferedAmount;
      if (heard || uploading) {
        heard = false;
        send({ type: "ping" });
      } else {
        restart();
      }
    }
  }, heartbeat);

  addEventListener("online", open, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(pulse);
    hangUp();
  });
  open();
  return { send, restart };
}
