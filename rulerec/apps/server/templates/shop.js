const PATIENCE_MS = 3000;
const MODEL_CHECK_MS = 5000;
const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 12;

const find = (selector) => document.querySelector(selector);
const titles = new Map();
let modelId;
let token = sessionStorage.getItem("token"); // it lasts as long as the tab, and never enters the address
const nameOf = (id) => titles.get(id) || id;

// The picks live after the # in the address, which a browser never sends, so no customer's id reaches a log.
const picks = () => new URLSearchParams(location.hash.slice(1));

function change(edit, record = "pushState") {
  const changed = picks();
  edit(changed);
  history[record](null, "", `#${changed}`);
  find("#notice").textContent = "";
  show();
}

const set = (name, value, record) => change((all) => (value ? all.set(name, value) : all.delete(name)), record);
const toggle = (name, id) => change((all) => (all.has(name, id) ? all.delete(name, id) : all.append(name, id)));

// Children that are strings become text nodes, so no title is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// The focus returns to the same button, or else to the one now in its place, or else to the heading.
function redraw(box, children) {
  const focused = document.activeElement;
  const place = [...box.querySelectorAll("button")].indexOf(focused);
  box.replaceChildren(...children);
  if (place < 0) return;
  const buttons = [...box.querySelectorAll("button")];
  const same = buttons.find((button) => button.name === focused.name && button.value === focused.value);
  (same ?? buttons[place] ?? buttons.at(-1) ?? box.parentNode.querySelector("[tabindex]")).focus({ preventScroll: true });
}

function actions(id) {
  return Object.entries({ bought: "Bought", cart: "Cart" }).map(([name, label]) =>
    element("button", { className: "action", name, value: id, ariaLabel: `${label}: ${nameOf(id)}`, onclick: () => toggle(name, id) }, label),
  );
}

function openProduct(id) {
  set("item", id);
  find("#product h2").focus();
}

function closeProduct() {
  set("item", "");
  find("#search").focus();
}

function row({ item_id: id, title, reason, detail }) {
  titles.set(id, title);
  return element(
    "li",
    {},
    element("button", { className: "title", value: id, onclick: () => openProduct(id) }, nameOf(id)),
    ...(reason ? [element("span", { className: "note reason" }, reason)] : []),
    element("div", { className: "actions" }, element("small", {}, detail ? `${id} · ${detail}` : id), ...actions(id)),
  );
}

function markPicks() {
  const all = picks();
  for (const button of document.querySelectorAll(".action[name]")) {
    button.ariaPressed = all.has(button.name, button.value);
    button.hidden = button.name === "bought" && all.has("user");
  }
}

// Resolves to the answer, to the `detail` of a refusal, or to an empty object if the server cannot be reached.
async function ask(route, query, signal) {
  const post = query && { method: "POST", body: JSON.stringify(query) };
  // With no token the header is left out, since a proxy in front may have its own use for it.
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  try {
    const answer = await fetch(route, { ...post, headers, signal });
    if (route !== "health") find("#unlock").hidden = answer.status !== 401;
    return await answer.json();
  } catch {
    return {};
  }
}

function setState(slot, state, message) {
  const retry = slot.querySelector(".status button");
  if (state !== "stale" && document.activeElement === retry) slot.querySelector("h3").focus({ preventScroll: true });
  retry.hidden = state !== "stale";
  slot.dataset.state = state;
  slot.querySelector("[role=status]").textContent = message;
}

async function fill(slot, route, query) {
  const question = JSON.stringify([route, query]);
  if (slot.question === question && slot.dataset.state !== "stale") return;
  slot.question = question;
  if (slot.user !== query?.user) redraw(slot.querySelector("ol"), []); // one customer's list is never shown as another's
  slot.user = query?.user;
  setState(slot, "waiting", "Updating…");
  slot.request?.abort();
  slot.request = new AbortController();
  const { signal } = slot.request;
  const markStale = () => setState(slot, "stale", "Out of date: the server does not answer.");
  const timer = setTimeout(markStale, PATIENCE_MS); // a late answer is still shown
  const { items, detail, model_id: answeredBy } = await ask(route, query, signal);
  clearTimeout(timer);
  if (signal.aborted) return;
  if (!items && !Array.isArray(detail)) return markStale();
  if (answeredBy !== modelId) checkModel();
  redraw(slot.querySelector("ol"), (items ?? []).map(row));
  if (items) setState(slot, "current", items.length ? "" : slot.dataset.empty);
  else setState(slot, "refused", detail.map(({ msg }) => msg).join(" "));
  markPicks();
}

function drawPicks() {
  const all = picks();
  for (const name of ["bought", "cart"]) {
    const chip = (id) => element("button", { value: id, title: id, ariaLabel: `Remove ${nameOf(id)}`, onclick: () => toggle(name, id) }, nameOf(id));
    redraw(find(`#${name} .picks`), all.getAll(name).map(chip));
  }
  find("#bought").hidden = all.has("user");
  find("#product").hidden = !all.has("item");
  if (all.has("item")) {
    find("#product h2").textContent = nameOf(all.get("item"));
    const close = element("button", { className: "action", onclick: closeProduct }, "Close");
    redraw(find("#product .actions"), [...actions(all.get("item")), close]);
  }
  markPicks();
}

// After a reload the address gives ids alone, and a model that has replaced another may lack some of them.
async function lookUpPicks(ids) {
  const missing = [...new Set(ids)].filter((id) => !titles.has(id));
  if (!missing.length) return;
  const { items } = await ask(`items?${new URLSearchParams(missing.map((id) => ["id", id]))}`);
  if (!items) return;
  for (const item of items) titles.set(item.item_id, item.title);
  const gone = missing.filter((id) => !titles.has(id));
  if (!gone.length) return drawPicks();
  change((all) => gone.forEach((id) => ["bought", "cart", "item"].forEach((name) => all.delete(name, id))), "replaceState");
  find("#notice").textContent = `No longer in the catalogue, so taken out of your picks: ${gone.join(", ")}.`;
}

function askAgain() {
  for (const slot of document.querySelectorAll(".slot")) slot.question = null;
  show();
}

// Fills the heading, and asks again when the server is back or has taken up another model.
async function checkModel(isRoutine) {
  const health = await ask("health");
  if (isRoutine && health.status && find(".slot[data-state=stale]")) show();
  if (!health.model || health.model_id === modelId) return;
  const isFirst = modelId === undefined;
  modelId = health.model_id;
  const counts = Object.entries({ customers: health.users, items: health.items, rules: health.rules });
  const facts = [health.model, ...counts.map(([noun, count]) => `${count.toLocaleString("en")} ${noun}`)];
  if (health.last_day) facts.push(`as of ${health.last_day}`);
  find("#model").textContent = facts.join(" · ");
  if (isFirst) return;
  titles.clear();
  askAgain();
}

function show() {
  const all = picks();
  const cart = all.getAll("cart");
  const shape = { k: 5, ...(all.has("varied") && { max_per: { family: 1 } }) };
  const shopper = { ...shape, ...(all.has("user") ? { user: all.get("user") } : { history: all.getAll("bought") }) };
  drawPicks();
  lookUpPicks([...all.getAll("bought"), ...cart, ...all.getAll("item")]);
  fill(find("#found"), `items?search=${encodeURIComponent(all.get("search") ?? "")}`);
  fill(find("#again"), "recommend", { ...shopper, exclude: cart, repeats: "only" });
  fill(find("#new"), "recommend", { ...shopper, exclude: cart, repeats: false });
  find("#for-cart").hidden = !cart.length;
  if (cart.length) fill(find("#for-cart"), "recommend", { ...shopper, cart });
  if (all.has("item")) {
    fill(find("#complements"), "similar", { ...shape, item: all.get("item"), kind: "complement" });
    fill(find("#alternatives"), "similar", { ...shape, item: all.get("item"), kind: "alternative" });
  }
}

function restore() {
  const all = picks();
  find("#user").value = all.get("user") ?? "";
  find("#search").value = all.get("search") ?? "";
  find("#varied").checked = all.has("varied");
  show();
}

// The first tap of a double tap moves another button under the finger, so the second is dropped.
let lastTap = { timeStamp: -Infinity };
function dropSecondTap(tap) {
  if (!tap.detail || !tap.target.closest("button")) return;
  const near = Math.hypot(tap.screenX - lastTap.screenX, tap.screenY - lastTap.screenY) < DOUBLE_TAP_PIXELS;
  if (near && tap.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS) tap.stopPropagation();
  else lastTap = tap;
}

addEventListener("click", dropSecondTap, { capture: true });
addEventListener("popstate", restore);
for (const retry of document.querySelectorAll(".status button")) retry.onclick = show;
find("#search").oninput = (event) => set("search", event.target.value, "replaceState");
find("#varied").onchange = (event) => set("varied", event.target.checked && "yes");
find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  set("user", find("#user").value.trim());
};
find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  token = find("#token").value.trim();
  sessionStorage.setItem("token", token);
  askAgain();
};
setInterval(() => document.hidden || checkModel(true), MODEL_CHECK_MS);
checkModel();
restore();
