const FIRST_ROWS = 8;
const FIRST_PRODUCTS = 8;
const MORE_PRODUCTS = 100;
const GRAPH_NOTE = "Some of its paths. Customers here bought both at any time, so they may be more than a reason counts.";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Strings among the children become text, never markup.
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// What the reader has chosen is kept in the browser's history, and the controls and the tables are both drawn from it.
// So they agree after Back or a reload, whatever the browser does about forms.
const chosen = history.state ?? {};
const remember = () => history.replaceState(chosen, "");
addEventListener("hashchange", remember);

// Draws a part of the page, and gives the function that changes its state and draws it again.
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

// Without case, accents or apostrophes of any shape.
const folded = (text) => text.replace(/['’‘ʼ´`]/g, "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// A word is sought without its English ending, so that "teapots" finds "teapot" and "director" finds "directed".
const stem = (word) => word.replace(/(?<=\p{L}{4})(ies|[eo]rs?|ed|ing|y)$|(?<=[sxzho])(?<=\p{L}{3})es$|(?<=\p{L}{3})s$/u, "");

// "&" and "and" stand for each other, so neither is sought.
const wordsOf = (text, between = /\s+/) => folded(text ?? "").split(between).filter((word) => !["", "&", "and"].includes(word));
const titleWords = (text) => wordsOf(text, /[^\p{L}\p{N}]+/u);
const hasAll = (text, words) => words.every((word) => text.includes(word));

// A table with a search box, filters, columns that sort, and a button for the rows after the first few.
function setUpListing(card) {
  const state = (chosen[card.id] ??= {});
  const rows = all("tbody tr", card);
  const headers = all("thead th", card);
  const fields = all("input, select", card);
  const more = card.querySelector(".more");

  function passesFilters(row) {
    const filters = fields.filter(({ name }) => name !== "search" && state[name]);
    return filters.every(({ name }) => row.dataset[name].split("|").includes(state[name]));
  }

  function order(a, b) {
    if (state.column === undefined) return 0;
    const [first, second] = (state.descending ? [b, a] : [a, b]).map((row) => row.cells[state.column].dataset.value);
    return state.column ? first - second : first.localeCompare(second);
  }

  // Figures sort downwards first, and words upwards. A second click reverses that, and a third undoes the sort.
  function nextSort(column) {
    const descending = column > 0;
    if (column !== state.column) return { column, descending };
    return state.descending === descending ? { descending: !descending } : { column: undefined };
  }

  const choose = control(state, () => {
    for (const field of fields) field.value = state[field.name] ?? "";
    headers.forEach((header, column) => {
      header.ariaSort = column !== state.column ? null : state.descending ? "descending" : "ascending";
    });
    const stems = wordsOf(state.search).map(stem);
    const found = rows.filter((row) => hasAll(folded(row.cells[0].textContent), stems) && passesFilters(row)).sort(order);
    const shown = state.all ? found : found.slice(0, FIRST_ROWS);
    for (const row of rows) row.hidden = !shown.includes(row);
    card.querySelector("tbody").prepend(...shown);
    more.ariaDisabled = shown.length === found.length; // `disabled` would drop the keyboard's focus
    more.textContent = shown.length < found.length ? `Show all ${found.length}` : `${found.length} of ${rows.length}`;
    if (!found.length) more.textContent = more.dataset.none;
  });

  for (const field of fields) field.oninput = () => choose({ [field.name]: field.value });
  headers.forEach((header, column) => (header.onclick = () => choose(nextSort(column))));
  more.onclick = () => choose({ all: true });
}

// The data is that of `product_index` in products.py.
function setUpProducts(box) {
  const panel = document.getElementById("product");
  const field = box.querySelector("input");
  const more = box.querySelector(".more");
  const { products, names, texts } = JSON.parse(box.dataset.index);
  const spaced = (words) => ` ${words.join(" ")} `;
  const titles = products.map((_, item) => titleWords(names[item]));
  const searched = products.map(([id], item) => spaced([...titles[item], ...titleWords(id)]));
  const stemmed = titles.map((words) => spaced(words.map(stem)));
  const namesakes = new Map();
  for (const name of names) namesakes.set(folded(name), namesakes.has(folded(name)));
  const state = (chosen.products ??= { search: "" });

  function itemButton(item, className) {
    if (item >= products.length) return make("span", className, make("span", "", names[item]));
    const button = make("button", className, make("span", "", names[item]));
    if (namesakes.get(folded(names[item]))) button.append(make("span", "id", products[item][0]));
    button.onclick = () => {
      history.pushState(chosen, ""); // so that Back returns to the product before
      choose({ item });
      panel.querySelector("h3").focus(); // the button itself is drawn anew
    };
    return button;
  }

  function relatedList(heading, pairs) {
    const rows = pairs.map(([other, reason, evidence]) =>
      make("li", "", itemButton(other, "link"), " ", make("span", "tag", texts[evidence]), make("small", "", texts[reason])),
    );
    return make("div", "", make("h4", "", heading), rows.length ? make("ol", "", ...rows) : make("p", "note", "Nothing is listed."));
  }

  function branch([relation, backward, shared, other, more]) {
    const edge = (isBackward) => make("span", isBackward ? "edge back" : "edge", make("span", "", texts[relation]));
    const end = itemButton(other, "node end");
    if (more) end.append(make("small", "", `and ${more.toLocaleString("en")} more`));
    if (!texts[shared]) return make("div", "branch", edge(backward), end);
    const between = make("span", texts[relation] === "bought" ? "node customers" : "node", make("span", "", texts[shared]));
    return make("div", "branch", edge(backward), between, edge(!backward), end);
  }

  function productParts(item) {
    const [id, buyers, branches, complements, alternatives] = products[item];
    const heading = Object.assign(make("h3", "", names[item]), { tabIndex: -1 });
    const root = make("span", "node start", make("span", "", names[item]));
    const drawing = make("div", "neighbourhood", root, make("div", "", ...branches.map(branch)));
    return [
      heading,
      make("p", "note", `Id ${id} · ${buyers ? buyers.toLocaleString("en") : `under ${box.dataset.fewest}`} buyers`),
      make("div", "pair", relatedList("Goes with it", complements), relatedList("Could replace it", alternatives)),
      ...(branches.length ? [make("h4", "", "In the graph"), make("small", "", GRAPH_NOTE), drawing] : []),
    ];
  }

  // The closest matches first, and among equals the bestsellers.
  function matching(search) {
    const words = titleWords(search);
    const stems = words.map(stem);
    const typed = folded(search).trim();
    const closeness = [
      (item) => !typed || folded(products[item][0]) === typed || folded(names[item]) === typed,
      (item) => hasAll(searched[item], words.map((word) => ` ${word} `)),
      (item) => hasAll(stemmed[item], stems.map((word) => ` ${word} `)),
      (item) => hasAll(searched[item], stems.map((word) => ` ${word}`)),
      (item) => hasAll(searched[item], stems),
    ];
    return [...new Set(closeness.slice(0, words.length ? undefined : 1).flatMap((test) => [...products.keys()].filter(test)))];
  }

  const choose = control(state, () => {
    field.value = state.search;
    const found = matching(state.search);
    const open = state.item ?? found[0];
    const shown = found.slice(0, state.shown ?? FIRST_PRODUCTS);
    box.querySelector(".chips").replaceChildren(...shown.map((item) => Object.assign(itemButton(item, ""), { ariaPressed: item === open })));
    const count = found.length.toLocaleString("en");
    more.ariaDisabled = shown.length === found.length;
    more.textContent = shown.length < found.length ? `Show more of the ${count}` : found.length ? `${count} found` : "No product matches";
    panel.replaceChildren(...(open === undefined ? [] : productParts(open)));
  });

  field.oninput = () => choose({ search: field.value, item: undefined, shown: undefined });
  more.onclick = () => choose({ shown: (state.shown ?? 0) + MORE_PRODUCTS });
  addEventListener("popstate", (event) => event.state && choose({ item: undefined, shown: undefined, ...event.state.products }));
}

setUpCustomers();
setUpProducts(document.getElementById("product-list"));
all("#rule-list, #pattern-list").forEach(setUpListing);
remember();
