"use strict";

(() => {
  const PULSE_MS = 400;
  const TIMEOUT_MS = 700;
  const SETTLE_MS = 500;
  const SUCCESS_NOTICE_MS = 6000;
  const FETCH = { "X-Requested-With": "fetch" };
  const body = document.body;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const shown = new WeakMap();
  const arrivals = new WeakMap();
  const settling = new WeakMap();
  let touching = false;
  let sending = null;

  function get(url, timeout) {
    return fetch(url, { headers: FETCH, cache: "no-store", signal: AbortSignal.timeout(timeout) });
  }

  // A control that has just appeared or moved ignores taps for a moment, so that a double tap counts only once.
  function settle(element, ms = SETTLE_MS) {
    element.toggleAttribute("data-settling", true);
    clearTimeout(settling.get(element));
    settling.set(element, setTimeout(() => element.removeAttribute("data-settling"), ms));
  }

  // A control that is only drawn again keeps its age, or a screen that changes twice a second could never be tapped.
  function settleNew(element) {
    const [before, after, now] = [arrivals.get(element), new Map(), performance.now()];
    for (const control of element.querySelectorAll("a, form")) {
      const key = control.outerHTML;
      after.set(key, before?.get(key) ?? now);
      if (now - after.get(key) < SETTLE_MS) settle(control, after.get(key) + SETTLE_MS - now);
    }
    arrivals.set(element, after);
  }

  // Replacing a button under a finger would lose the tap.
  const busy = (element) =>
    touching || element.contains(sending) || element.contains(document.getElementById("confirm").asking ?? null);

  // The old content stays until the new one's pictures can be drawn, so that both change in the same instant.
  async function swap(element, html, timeout) {
    if (shown.get(element) === html) return true;
    const next = document.createElement("div");
    next.innerHTML = html;
    if (next.querySelector("[data-reload]")) {
      // The change may be this page's own, and a reload would throw away the answer to its form.
      if (sending) return false;
      location.replace(location.pathname + location.search);
      return new Promise(() => {});
    }
    const pictures = [...next.querySelectorAll("img")].map((image) => image.decode().catch(() => image.remove()));
    await Promise.race([Promise.all(pictures), pause(timeout)]);
    if (busy(element)) return false;
    element.replaceChildren(...next.childNodes);
    settleNew(element);
    shown.set(element, html);
    return true;
  }

  async function refresh(element, timeout) {
    const response = await get(element.dataset.live, timeout);
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    return swap(element, await response.text(), timeout / 2);
  }

  async function keepFresh(element) {
    while (element.isConnected) {
      if (!document.hidden && body.dataset.contact !== "lost") {
        const fresh = await refresh(element, 5000).then(() => true, () => false);
        element.classList.toggle("stale", !fresh);
      }
      await pause(Number(element.dataset.every ?? 1000));
    }
  }

  // An element with data-stamp is fetched only when the pulse tells of a change, and counts as contact.
  async function contact() {
    // While an alarm shows, wait longer, to learn whether the connection or the line is down.
    const response = await get(body.dataset.pulse, body.dataset.contact === "up" ? TIMEOUT_MS : 3000);
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const { line, stamp } = await response.json();
    if (!line) return "down";
    const element = document.querySelector("[data-stamp]");
    if (element && (element.dataset.stamp !== stamp || body.dataset.contact !== "up")) {
      const late = setTimeout(() => (body.dataset.contact = "lost"), TIMEOUT_MS);
      const swapped = await refresh(element, 3000).finally(() => clearTimeout(late));
      if (!swapped) return body.dataset.contact;
      element.dataset.stamp = stamp;
    }
    return "up";
  }

  async function pulse() {
    for (;;) {
      const state = document.hidden ? "lost" : await contact().catch(() => "lost");
      if (body.dataset.contact !== state) body.dataset.contact = state;
      await pause(PULSE_MS);
    }
  }

  function confirmFirst(event) {
    const form = event.target;
    const dialog = document.getElementById("confirm");
    if (!form.dataset.confirm || dialog.asking === form) return;
    event.preventDefault();
    dialog.querySelector("p").textContent = form.dataset.confirm;
    dialog.asking = form;
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) form.requestSubmit(event.submitter);
      dialog.asking = null;
    };
    settle(body);
    dialog.showModal();
  }

  function send(form) {
    sending = form;
    body.toggleAttribute("data-sending", form !== null);
  }

  // Check the connection first. Otherwise the browser's error page would replace the form and all that was typed.
  async function sendIfBack(form, submitter) {
    send(form);
    const response = await get(body.dataset.pulse, 3000).catch(() => null);
    send(null);
    if (!response?.ok) return;
    form.cleared = true;
    form.requestSubmit(submitter);
    form.cleared = false;
  }

  function submitOnce(event) {
    const form = event.target;
    if (form.method === "dialog") return settle(body);
    if (sending) return event.preventDefault();
    if (!form.cleared) confirmFirst(event);
    if (event.defaultPrevented) return;
    if (body.dataset.contact === "lost" && !form.cleared) {
      event.preventDefault();
      sendIfBack(form, event.submitter);
    } else if (form.matches(".download")) settle(body); // this page stays
    else send(form);
  }

  function dismiss(notice) {
    if (!notice?.isConnected) return;
    notice.remove();
    settle(body);
  }

  let lifted;
  function touch(ms) {
    touching = true;
    clearTimeout(lifted);
    lifted = setTimeout(() => (touching = false), ms);
  }

  document.addEventListener("pointerdown", () => touch(600));
  document.addEventListener("pointerup", () => touch(50));
  document.addEventListener("visibilitychange", () => document.hidden && (body.dataset.contact = "lost"));
  document.addEventListener("submit", submitOnce);
  window.addEventListener("pageshow", ({ persisted }) => persisted && (send(null), settle(body)));
  window.navigation?.addEventListener("navigateerror", () => send(null));
  document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
  document.addEventListener("click", ({ target }) => dismiss(target.closest("#notices .notice")));
  for (const notice of document.querySelectorAll("#notices .good")) setTimeout(dismiss, SUCCESS_NOTICE_MS, notice);
  for (const element of document.querySelectorAll("[data-live]")) settleNew(element);
  for (const element of document.querySelectorAll("[data-live]:not([data-stamp])")) keepFresh(element);
  settle(body);
  pulse();
})();
