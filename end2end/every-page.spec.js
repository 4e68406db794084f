// The rules for forms, actions and words, each over every page. The accessibility test fails if a
// route is missing from these pages, so a new page cannot leave them out.

import { fill } from "./support/fill.js";
import { expect, LISTS, open, test } from "./support/fixtures.js";

const TYPED = "textarea:visible, input:is([type=text], :not([type])):not([readonly]):visible";
const RAW =
  /\b(stall|timeout|retryDelay)Seconds\b|\bmax[A-Z]\w+|\bagent_\w+|\b[a-z]{3}_[a-z0-9]{24}\b|\{"\w+":|^DONE$/m;

test.slow();
test.use({ contextOptions: { reducedMotion: "reduce" } });

test("every form opens clean, and keeps what is typed as a draft", async ({
  page,
  forge,
  librechat,
}) => {
  const tried = new Set();
  for (const path of [...LISTS, ...(await fill(forge, librechat))]) {
    await open(page, path);
    await expect(page.locator("[data-unsaved]"), path).toHaveCount(0);
    const kinds = await page
      .locator("form[data-form]")
      .evaluateAll((forms) => forms.map((form) => form.dataset.form));
    for (const kind of kinds) {
      const form = page.locator(`form[data-form=${kind}]`).first();
      const control = form.locator(TYPED).first();
      if (tried.has(kind) || !(await control.count())) continue;
      tried.add(kind);
      const [where, before] = [`${kind} on ${path}`, await control.inputValue()];
      await control.fill("7");
      await open(page, path);
      await expect(control, where).toHaveValue("7");
      await form.locator("[data-unsaved]").getByRole("button", { name: "Discard" }).click();
      await expect(control, where).toHaveValue(before);
    }
  }
  expect(tried.size).toBeGreaterThan(12);
});

test("every action is sent once on a double click, and shows its progress", async ({
  page,
  forge,
  librechat,
}) => {
  const tried = new Set();
  const held = [];
  const paths = [...LISTS, ...(await fill(forge, librechat))];
  // No command reaches Forge, so each page stays as it is.
  await page.route("**/ui/command", (route) => held.push(route));
  for (const path of paths) {
    await open(page, path);
    const verbs = await page
      .locator("main form:has(button:enabled:visible) > [name=verb]")
      .evaluateAll((inputs) => inputs.map((input) => input.value));
    for (const verb of verbs) {
      if (tried.has(verb)) continue;
      tried.add(verb);
      const form = page.locator(`main form:has(> [name=verb][value=${verb}])`);
      await form.locator("button:enabled:visible").first().dblclick();
      await expect(page.getByText("Working…"), verb).toBeAttached();
      await expect.poll(() => held.length, verb).toBe(1);
      await held.pop().abort();
      await expect(page.getByText("Working…"), verb).toHaveCount(0);
      expect(held, verb).toEqual([]);
    }
  }
  expect(tried.size).toBeGreaterThan(12);
});

test("no page shows a setting's key, a bare id, raw JSON or a marker", async ({
  page,
  forge,
  librechat,
}) => {
  for (const path of [...LISTS, ...(await fill(forge, librechat))]) {
    await open(page, path);
    const words = await page.locator("main").evaluate((main) => {
      // Code and transcripts are quoted as they were written.
      const quoted = main.querySelectorAll("code, pre, textarea, [aria-label=Transcript]");
      for (const element of quoted) element.style.display = "none";
      return main.innerText;
    });
    expect.soft(words.match(RAW)?.[0], path).toBeUndefined();
  }
});

test("every control is reached by Tab, and shows that it has the focus", async ({
  page,
  forge,
  librechat,
}) => {
  for (const path of [...LISTS, ...(await fill(forge, librechat))]) {
    await open(page, path);
    const faults = await page.locator("main").evaluate((main) => {
      // A chart's marks are left out. There can be hundreds, and the list of runs has each of them.
      const kinds = "a[href]:not(svg a), button, input, select, textarea, summary";
      const controls = [...main.querySelectorAll(kinds)];
      const usable = controls.filter(
        (it) => it.checkVisibility() && !it.matches(":disabled, [aria-hidden] *, [aria-hidden]"),
      );
      return usable.flatMap((control) => {
        control.focus({ focusVisible: true, preventScroll: true });
        const drawn = [control, control.parentElement, control.closest("li") ?? control];
        const isRinged = drawn.some((it) => getComputedStyle(it).outlineStyle !== "none");
        const isReached = control.tabIndex >= 0 && document.activeElement === control;
        return isReached && isRinged ? [] : [control.outerHTML.slice(0, 200)];
      });
    });
    expect.soft(faults, path).toEqual([]);
  }
});
