import { setTimeout as sleep } from "node:timers/promises";

let origin = findOrigin();

/** The wall clock in milliseconds, fine enough to compare with the simulator's microseconds. */
export const now = () => origin + performance.now();

export function calibrate() {
  origin = findOrigin();
}

/** `Date.now()` is exact as it ticks. A tick can only be seen late, so the largest guess is best. */
function findOrigin() {
  const guesses = Array.from({ length: 10 }, () => {
    const before = Date.now();
    let tick = before;
    while (tick === before) tick = Date.now();
    return tick - performance.now();
  });
  return Math.max(...guesses);
}

/** @param {number} time */
export const sleepUntil = (time) => sleep(Math.max(0, time - now()));

/**
 * @param {string} what
 * @param {() => boolean | Promise<boolean>} holds
 */
export async function until(what, holds, { everyMs = 2, seconds = 120 } = {}) {
  const deadline = now() + seconds * 1000;
  while (!(await holds())) {
    if (now() > deadline) throw new Error(`Waited ${seconds} s for ${what}.`);
    await sleep(everyMs);
  }
}
