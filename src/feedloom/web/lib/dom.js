// Every node is built here, and strings only ever become text nodes: nothing in the client parses markup.

function fill(element, classes, parts) {
  element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") ? value != null : value != null && value !== false) {
      element.setAttribute(name, value);
    }
  }
  return show(element, parts);
}

/** Replaces an element's children. Arrays are flattened; null, false and "" are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** `h("a.name.big", {href}, "text", child)`; the attributes are optional. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/** Sets a custom property through the CSS object model, since the security policy forbids style attributes. */
export function styled(element, name, value) {
  element.style.setProperty(name, value);
  return element;
}

export function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(name, { detail }));
}

export function hear(name, signal, listener) {
  document.addEventListener(name, (event) => listener(event.detail), { signal });
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
