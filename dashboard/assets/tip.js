// The values under the pointer.

const REACH_PX = 40;

/**
 * @typedef {{text: string, colour?: string}} TipLine
 */

/**
 * @param {TipLine[]} lines None hides it.
 * @param {{clientX: number, clientY: number}} pointer
 */
export function showTip(lines, pointer) {
  const tip = document.getElementById("tip");
  if (!tip) return;
  tip.replaceChildren();
  for (const line of lines) {
    const row = tip.appendChild(document.createElement("div"));
    if (line.colour) {
      const swatch = row.appendChild(document.createElement("span"));
      swatch.className = "swatch";
      swatch.style.background = line.colour;
    }
    row.append(line.text);
  }
  tip.hidden = lines.length === 0;
  tip.style.left = `${Math.max(4, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.max(4, pointer.clientY - tip.offsetHeight - 10)}px`;
}

export function hideTip() {
  showTip([], { clientX: 0, clientY: 0 });
}

/**
 * In a figure that the coordinator drew: the bar under the pointer, or else the nearest point.
 * @param {PointerEvent} event
 */
function showNearest(event) {
  const target = event.target instanceof Element ? event.target : null;
  if (target?.closest(".chart")) return;
  let nearest = { distance: REACH_PX, text: "" };
  for (const title of target?.closest(".figure svg")?.querySelectorAll("title") ?? []) {
    const box = title.parentElement?.getBoundingClientRect();
    if (!box) continue;
    const away = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    const distance = title.parentElement === target ? 0 : away;
    if (distance < nearest.distance) nearest = { distance, text: title.textContent ?? "" };
  }
  showTip(nearest.text ? [{ text: nearest.text }] : [], event);
}

document.addEventListener("pointermove", showNearest);
document.addEventListener("scroll", hideTip);
