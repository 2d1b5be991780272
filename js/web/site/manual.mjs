// Renders the README, and all that it links to, as pages beside this one.
import { Marked } from "marked";
import { readFileSync, statSync } from "node:fs";
import { posix } from "node:path";

const REPOSITORY = new URL("../../../", import.meta.url);
const OUTSIDE = /^([a-z]+:|#)/;

const isFile = (path) => !path.startsWith("..") && statSync(new URL(path, REPOSITORY), { throwIfNoEntry: false })?.isFile();

/** A browser would download source code under its own name, and not show it. */
const published = (path) => (/\.(png|svg|webp)$/.test(path) ? path : path.endsWith(".md") ? path.replace(/md$/, "html") : `${path}.txt`);

/** The anchors that GitHub gives, for which the links are written. */
const anchorOf = (title) => title.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-");

/** `follow` hears of each file that the page needs. A link to a folder is left as text. */
function render(path, markdown, follow) {
  const marked = new Marked({
    renderer: {
      heading({ tokens, depth, text }) {
        return `<h${depth} id="${anchorOf(text)}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
      },
    },
  });
  const body = marked.parse(markdown).replace(/(?<=<(?:a|img) )(href|src)="([^"#]+)([^"]*)"/g, (whole, attribute, target, anchor) => {
    if (OUTSIDE.test(target)) return whole;
    const file = posix.join(posix.dirname(path), target);
    if (!isFile(file)) return "";
    follow(file);
    return `${attribute}="${published(target)}${anchor}"`;
  });
  const top = "../".repeat(path.split("/").length);
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${/<h1.*?>(.*?)<\/h1>/.exec(body)?.[1].replace(/<.*?>/g, "") ?? "tenweft"}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="${top}manual.css">
<nav><a href="${top}">Try tenweft</a> · <a href="${top}manual/README.html">Manual</a></nav>
<main>${body}</main>
`;
}

/** Gives each file's content by its path in the site. */
export function manualFiles() {
  const files = new Map();
  const paths = new Set(["README.md"]);
  for (const path of paths) {
    const bytes = readFileSync(new URL(path, REPOSITORY));
    files.set(`manual/${published(path)}`, path.endsWith(".md") ? render(path, String(bytes), (file) => paths.add(file)) : bytes);
  }
  return files;
}
