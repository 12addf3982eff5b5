const FIRST_ROWS = 8;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// What the reader has chosen is kept in the browser's history, and the controls and the tables are both drawn from it.
// So they agree after Back or a reload, whatever the browser does about forms.
const chosen = history.state ?? {};
const remember = () => history.replaceState(chosen, "");
addEventListener("hashchange", remember);

function control(state, draw) {
  draw();
  return (changes) => {
    Object.assign(state, changes);
    remember();
    draw();
  };
}

function setUpCustomers() {
  const tabs = all(".tabs button");
  const choose = control(chosen, () =>
    all(".user").forEach((panel, at) => {
      panel.hidden = at !== (chosen.customer ?? 0);
      tabs[at].ariaPressed = !panel.hidden;
    }),
  );
  tabs.forEach((tab, at) => (tab.onclick = () => choose({ customer: at })));
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// A table with a search box, filters, columns that sort, and a button for the rows after the first few.
function setUpListing(card) {
  const state = (chosen[card.id] ??= {});
  const rows = all("tbody tr", card);
  const headers = all("thead th", card);
  const fields = all("input, select", card);
  const more = card.querySelector(".more");

  function matches(row) {
    const text = folded(row.cells[0].textContent);
    const words = folded(state.search ?? "").split(/\s+/);
    const filters = fields.filter(({ name }) => name !== "search" && state[name]);
    return words.every((word) => text.includes(word)) && filters.every(({ name }) => row.dataset[name] === state[name]);
  }

  function order(a, b) {
    if (state.column === undefined) return 0;
    const [first, second] = (state.descending ? [b, a] : [a, b]).map((row) => row.cells[state.column].dataset.value);
    return state.column ? first - second : first.localeCompare(second);
  }

  const choose = control(state, () => {
    for (const field of fields) field.value = state[field.name] ?? "";
    headers.forEach((header, column) => {
      header.ariaSort = column !== state.column ? null : state.descending ? "descending" : "ascending";
    });
    const found = rows.filter(matches).sort(order);
    const shown = state.all ? found : found.slice(0, FIRST_ROWS);
    for (const row of rows) row.hidden = !shown.includes(row);
    card.querySelector("tbody").prepend(...shown);
    more.ariaDisabled = shown.length === found.length; // `disabled` would drop the keyboard's focus
    more.textContent = shown.length < found.length ? `Show all ${found.length}` : `${found.length} of ${rows.length}`;
  });

  for (const field of fields) field.oninput = () => choose({ [field.name]: field.value });
  headers.forEach((header, column) => {
    header.onclick = () => choose({ column, descending: column === state.column ? !state.descending : column > 0 });
  });
  more.onclick = () => choose({ all: true });
}

setUpCustomers();
all(".card:has(> .listing)").forEach(setUpListing);
