// Prints docs/reference/javascript.md from the package's source, and fails if a name has no comment.
import path from "node:path";
import ts from "typescript";

const INTRODUCTION = `# JavaScript reference

\`make docs\` writes this page from the package. Start with [the guide](../guide/javascript.md). A result with no
type is a \`Tensor\`, and a parameter with none is a tensor, a number, a flag, axes or a context.
An op whose first argument is a tensor is also its method. \`dispose()\` frees an object now; a second call does nothing.`;

const PLAIN = new Set(["Value", "Operand", "Tensor", "number", "boolean", "Axes", "Context"]);
const { Alias, Class, Interface, TypeAlias, ValueModule } = ts.SymbolFlags;
const { InTypeAlias, NoTruncation, UseAliasDefinedOutsideCurrentScope } = ts.TypeFormatFlags;

const root = import.meta.dirname;
const config = ts.parseJsonConfigFileContent(ts.readConfigFile(path.join(root, "tsconfig.json"), ts.sys.readFile).config, ts.sys, root);
const program = ts.createProgram(config.fileNames, config.options);
const checker = program.getTypeChecker();
const undocumented = [];

const oneLine = (text) => text.replace(/\/\*\*.*?\*\//gs, "").replace(/\s+/g, " ").trim();
const code = (text) => (text.includes("`") ? `\`\` ${text} \`\`` : `\`${text}\``);
const typeText = (type, flags = 0) => checker.typeToString(type, undefined, NoTruncation | UseAliasDefinedOutsideCurrentScope | flags)
  .replace(/<ArrayBuffer(Like)?>/g, "");
const comment = (symbol) => ts.displayPartsToString(symbol.getDocumentationComment(checker)).replace(/\s+/g, " ");

function isPublic(declaration) {
  const isHidden = ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier;
  return !isHidden && !ts.getJSDocTags(declaration).some((tag) => tag.tagName.text === "internal");
}

const named = ({ name, questionToken, type }) =>
  name.getText() + (questionToken ? "?" : "") + (!type || PLAIN.has(type.getText()) ? "" : `: ${written(type)}`);

/** A type as the source has it, unless that leans on private names. An object's plain fields go by name alone. */
function written(node) {
  if (ts.isUnionTypeNode(node)) return node.types.map(written).join(" | ");
  if (ts.isTypeLiteralNode(node) && node.members.every(ts.isPropertySignature)) return `{ ${node.members.map(named).join(", ")} }`;
  if (!/typeof|abi\.|OptionsOf|^Tuned$/.test(node.getText())) return oneLine(node.getText());
  const type = checker.getTypeFromTypeNode(node);
  return type.flags & ts.TypeFlags.Object ? `{ ${type.getProperties().map(({ name }) => name).join(", ")} }` : typeText(type, InTypeAlias);
}

function parameter({ valueDeclaration: { dotDotDotToken, name, questionToken, type, initializer } }) {
  if (!ts.isIdentifier(name)) return type && ts.isTypeReferenceNode(type) ? named({ name, type }) : oneLine(name.getText());
  const isEmpty = ["{}", "current()"].includes(initializer?.getText());
  const head = (dotDotDotToken ? "..." : "") + named({ name, type, questionToken: questionToken || isEmpty });
  return initializer && !isEmpty ? `${head} = ${initializer.getText()}` : head;
}

const parameters = (signature) => `(${signature.parameters.map(parameter).join(", ")})`;

function call(name, signature) {
  const result = typeText(signature.getReturnType());
  return name + parameters(signature) + (result === "Tensor" ? "" : `: ${result}`);
}

/** The ways to call a function, or the type of anything else. */
function forms(name, symbol) {
  const type = checker.getNonNullableType(checker.getTypeOfSymbol(symbol));
  const declaration = symbol.valueDeclaration;
  if (type.getCallSignatures().length && !ts.isPropertySignature(declaration)) return type.getCallSignatures().map((each) => call(name, each));
  return [`${name}${declaration.questionToken ? "?" : ""}: ${declaration.type ? written(declaration.type) : typeText(type)}`];
}

function entry(heads, symbol, needsComment) {
  const text = comment(symbol);
  if (!text && needsComment) undocumented.push(`${path.relative(root, symbol.declarations[0].getSourceFile().fileName)}: ${symbol.name}`);
  return `- ${heads.map(code).join(", ")}${text && `: ${text}`}`;
}

/** Its own members, and those that it has from types which the package does not export. */
function members(symbol, exported) {
  return checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol)).filter(({ name, valueDeclaration: declaration }) => {
    if (!declaration || /^(#|__@)/.test(name) || !isPublic(declaration) || declaration.getSourceFile().isDeclarationFile) return false;
    const owner = (ts.isParameter(declaration) ? declaration.parent : declaration).parent.symbol;
    return owner === symbol || (owner && !exported.has(owner));
  }).filter((member) => !bases(symbol, exported).some((base) => base.getProperty(member.name)?.valueDeclaration === member.valueDeclaration));
}

const bases = (symbol, exported) => checker.getBaseTypes(checker.getDeclaredTypeOfSymbol(symbol)).filter((base) => exported.has(base.symbol));

function* classOrInterface(name, symbol, exported) {
  const isClass = Boolean(symbol.flags & Class);
  const parents = bases(symbol, exported).map((base) => base.symbol.name).join(", ");
  const made = isClass ? checker.getTypeOfSymbol(symbol).getConstructSignatures().filter(({ declaration }) => declaration?.parent.symbol === symbol && isPublic(declaration)) : [];
  const head = `${isClass ? "class" : "interface"} ${name}${parents && ` extends ${parents}`}`;
  yield entry([head, ...made.map((each) => `new ${name}${parameters(each)}`)], symbol, isClass);
  const all = members(symbol, exported);
  const isShared = (member) => isClass && member.valueDeclaration.parent.symbol?.name === "Resource";
  const bare = all.filter((member) => isShared(member) || !(comment(member) || member.flags & ts.SymbolFlags.Method));
  if (bare.length) yield `  - ${bare.flatMap((member) => forms(member.name, member)).map(code).join(", ")}`;
  for (const member of all) if (!bare.includes(member)) yield `  ${entry(forms(member.name, member), member, true)}`;
}

function exportsOf(module) {
  return checker.getExportsOfModule(module)
    .map((symbol) => [symbol.name, symbol.flags & Alias ? checker.getAliasedSymbol(symbol) : symbol])
    .filter(([, symbol]) => isPublic(symbol.declarations[0]))
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

function* section(title, module, exported) {
  const all = exportsOf(module);
  const only = (flags) => all.filter(([, symbol]) => symbol.flags & flags);
  yield `\n## ${title}\n`;
  for (const [name, symbol] of all) if (!(symbol.flags & (Class | Interface | TypeAlias | ValueModule))) yield entry(forms(name, symbol), symbol, true);
  for (const [name, symbol] of new Set([...only(Class), ...only(Interface)])) yield* classOrInterface(name, symbol, exported);
  for (const [name, symbol] of only(TypeAlias)) {
    const { type, typeParameters } = symbol.declarations[0];
    yield entry([`type ${name}${typeParameters ? `<${typeParameters.map((each) => each.name.text).join(", ")}>` : ""} = ${written(type)}`], symbol, false);
  }
  for (const [name, symbol] of only(ValueModule)) yield* section(`${title}.${name}`, symbol, exported);
}

const everything = (module) => exportsOf(module).flatMap(([, symbol]) => (symbol.flags & ValueModule ? everything(symbol) : [symbol]));

const index = checker.getSymbolAtLocation(program.getSourceFile(path.join(root, "src/index.ts")));
console.log([INTRODUCTION, ...section("tenweft", index, new Set(everything(index)))].join("\n"));
if (undocumented.length) {
  console.error(`These have no comment:\n${undocumented.join("\n")}`);
  process.exitCode = 1;
}
