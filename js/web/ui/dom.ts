// Small helpers for the document. Strings only ever enter it as text nodes.

export type Content = Node | string;

export function find<T extends Element = HTMLElement>(selector: string, within: ParentNode = document): T {
  const found = within.querySelector<T>(selector);
  if (!found) throw new Error(`The page has no ${selector}`);
  return found;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag, children: Content[] = [], properties: Partial<HTMLElementTagNameMap[Tag]> = {},
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setText(selector: string, text: string): void {
  find(selector).textContent = text;
}

/** A table's row, which its first cell names. */
export function row([name, ...cells]: Content[]): HTMLElement {
  return element("tr", [element("th", [name], { scope: "row" }), ...cells.map((cell) => element("td", [cell]))]);
}

export function setTerms(list: Element, terms: string[][]): void {
  list.replaceChildren(...terms.map(([term, value]) => element("div", [element("dt", [term]), element("dd", [value])])));
}

/** `share` is from 0 to 1. */
export function bar(share: number): HTMLElement {
  const made = element("div", [], { className: "bar" });
  made.style.width = `${100 * share}%`;
  return made;
}

/** Hiding what has the focus would drop it, so it passes to `heir`. */
export function hide(part: HTMLElement, heir: HTMLElement): void {
  const hadFocus = part.contains(document.activeElement);
  part.hidden = true;
  if (hadFocus) heir.focus({ preventScroll: true });
}

/** For screen readers, which should hear a job's result and not each of its steps. */
export function announce(text: string): void {
  find("#announcer").replaceChildren(element("p", [text]));
}
