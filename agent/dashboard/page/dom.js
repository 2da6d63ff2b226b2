// Building the page. Whatever comes from the broker goes in as a text node, never as markup.

export const byId = (id) => document.getElementById(id);
export const words = (name) => name.replaceAll("_", " ");
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function element(name, classes, ...children) {
  const node = document.createElement(name);
  if (classes) node.className = classes;
  node.append(...children.filter(Boolean));
  return node;
}

export function button(classes, onclick, ...children) {
  return Object.assign(element("button", classes, ...children), { onclick });
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Returns a function that makes `parent` show a list of items. An item whose JSON is unchanged keeps its
// node, so focus, a selection and a click under way all survive, and a large fleet costs little.
export function list(parent, build) {
  let nodes = new Map();
  return (items) => {
    const old = nodes;
    nodes = new Map();
    for (const item of items) {
      const key = JSON.stringify(item);
      nodes.set(key, old.get(key) ?? build(item));
    }
    for (const [key, node] of old) if (!nodes.has(key)) node.remove();
    let next = parent.firstChild;
    for (const node of nodes.values()) {
      if (node === next) next = next.nextSibling;
      else parent.insertBefore(node, next);
    }
  };
}
