"use strict";

const station = (() => {
  const PULSE_MS = 400;
  const PATIENCE_MS = 700;
  const FETCH = { "X-Requested-With": "fetch" };
  const body = document.body;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const shown = new WeakMap();
  let touching = false;
  let sent = false;

  function get(url, patience) {
    return fetch(url, { headers: FETCH, cache: "no-store", signal: AbortSignal.timeout(patience) });
  }

  // Replacing a button under a finger would lose the tap.
  const busy = (element) => touching || element.contains(document.getElementById("confirm").asking ?? null);

  // The old content stays until the new one's pictures can be drawn, so that both change in the same instant.
  async function swap(element, html, patience) {
    if (shown.get(element) === html) return true;
    const next = document.createElement("div");
    next.innerHTML = html;
    if (next.querySelector("[data-reload]")) {
      // The change may be this page's own, and a reload would throw away the answer to its form.
      if (sent) await pause(5000);
      location.replace(location.pathname + location.search);
      return new Promise(() => {});
    }
    const pictures = [...next.querySelectorAll("img")].map((image) => image.decode().catch(() => image.remove()));
    await Promise.race([Promise.all(pictures), pause(patience)]);
    if (busy(element)) return false;
    element.replaceChildren(...next.childNodes);
    shown.set(element, html);
    return true;
  }

  async function refresh(element, patience) {
    const response = await get(element.dataset.live, patience);
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    return swap(element, await response.text(), patience / 2);
  }

  async function refreshPicture(image) {
    const response = await get(image.dataset.liveSrc, 5000);
    if (!response.ok) throw new Error(response.statusText);
    const old = image.src;
    image.src = URL.createObjectURL(await response.blob());
    URL.revokeObjectURL(old);
  }

  async function repeat(element, step) {
    while (element.isConnected) {
      if (!document.hidden && body.dataset.contact !== "lost") {
        const fresh = await step(element).then(() => true, () => false);
        element.classList.toggle("stale", !fresh);
      }
      await pause(Number(element.dataset.every ?? 1000));
    }
  }

  // An element with data-stamp is fetched only when the pulse tells of a change, and counts as contact.
  async function contact() {
    // With the alarm up there is time to learn whether the page or the line is silent.
    const response = await get(body.dataset.pulse, body.dataset.contact === "up" ? PATIENCE_MS : 3000);
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const { line, stamp } = await response.json();
    if (!line) return "down";
    const element = document.querySelector("[data-stamp]");
    if (element && (element.dataset.stamp !== stamp || body.dataset.contact !== "up")) {
      const late = setTimeout(() => (body.dataset.contact = "lost"), PATIENCE_MS);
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

  async function post(url, values = {}) {
    const data = values instanceof FormData ? values : new URLSearchParams(values);
    const headers = { ...FETCH, "X-CSRFToken": document.querySelector("meta[name=csrf]").content };
    const response = await fetch(url, { method: "POST", headers, body: data }).catch(() => null);
    if (response?.status === 401) location.reload();
    document.getElementById("notices").innerHTML = response && !response.ok ? await response.text() : "";
    return response?.ok ? response : null;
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
    dialog.showModal();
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
  document.addEventListener("submit", confirmFirst);
  document.addEventListener("submit", (event) => (sent ||= !event.defaultPrevented && event.target.method === "post"));
  document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
  document.addEventListener("click", ({ target }) => target.closest("#notices .notice")?.remove());
  for (const element of document.querySelectorAll("[data-live]:not([data-stamp])")) {
    repeat(element, () => refresh(element, 5000));
  }
  for (const image of document.querySelectorAll("[data-live-src]")) repeat(image, refreshPicture);
  pulse();
  return { post };
})();
