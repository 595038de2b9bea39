"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("edit");
  const controls = document.getElementById("controls");
  const SIDES = ["x", "y", "width", "height"];
  const within = (value, least, most) => Math.round(Math.min(Math.max(value, least), Math.max(least, most)));

  // The result on the screen is no longer that of the values in the form.
  function untried() {
    document.getElementById("save").disabled = true;
    document.getElementById("new")?.classList.add("untried");
  }

  function dragged([x, y, width, height], corner, right, down, [roomX, roomY]) {
    if (corner === "last") return [x, y, within(width + right, 1, roomX - x), within(height + down, 1, roomY - y)];
    if (!corner) return [within(x + right, 0, roomX - width), within(y + down, 0, roomY - height), width, height];
    const [left, top] = [within(x + right, 0, x + width - 1), within(y + down, 0, y + height - 1)];
    return [left, top, x + width - left, y + height - top];
  }

  function place(group, box) {
    const [x, y, width, height] = box;
    SIDES.forEach((side, at) => group.querySelector("rect").setAttribute(side, box[at]));
    group.querySelector("[data-corner=first]").setAttribute("d", `M${x} ${y}h0`);
    group.querySelector("[data-corner=last]").setAttribute("d", `M${x + width} ${y + height}h0`);
    const joined = form.elements[`${group.dataset.drag}.rectangle`];
    if (joined) joined.value = box.join(", ");
    else SIDES.forEach((side, at) => (form.elements[`${group.dataset.drag}.${side}`].value = box[at]));
    untried();
  }

  function grab(event) {
    const group = event.currentTarget;
    // In the pixels of the step that the rectangle belongs to, however that is turned or scaled.
    const point = ({ clientX, clientY }) => new DOMPoint(clientX, clientY).matrixTransform(group.getScreenCTM().inverse());
    const start = point(event);
    const box = SIDES.map((side) => Number(group.querySelector("rect").getAttribute(side)));
    const room = group.dataset.room.split(" ").map(Number);
    const corner = event.target.dataset.corner;
    group.setPointerCapture(event.pointerId);
    group.onpointermove = (move) => place(group, dragged(box, corner, point(move).x - start.x, point(move).y - start.y, room));
    group.onlostpointercapture = () => (group.onpointermove = null);
  }

  for (const group of form.querySelectorAll("[data-drag]")) group.addEventListener("pointerdown", grab);
  form.addEventListener("input", untried);
  form.addEventListener("submit", () => sessionStorage.setItem("editor scroll", controls.scrollTop));
  if (!controls.querySelector(".notice.bad")) controls.scrollTop = Number(sessionStorage.getItem("editor scroll"));
  sessionStorage.removeItem("editor scroll");
});
