// What the package's types show to a user, as the lines of tests/api/javascript.txt.
import path from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const DIST = fileURLToPath(new URL("../dist/", import.meta.url));
const ENTRY = path.join(DIST, "index.d.ts");
const program = ts.createProgram([ENTRY], { strict: true, target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();
const isOurs = (node) => path.resolve(node.getSourceFile().fileName).startsWith(DIST);

const printer = ts.createPrinter();
const print = (node) => printer.printNode(ts.EmitHint.Unspecified, node, program.getSourceFile(ENTRY)).replace(/\s+/g, " ");
const FLAGS = ts.NodeBuilderFlags.NoTruncation | ts.NodeBuilderFlags.IgnoreErrors | ts.NodeBuilderFlags.UseAliasDefinedOutsideCurrentScope;

/** Without what depends on the source's wording: the order of a union, and a parameter's pattern. */
function plain(given) {
  const node = ts.visitEachChild(given, plain, undefined);
  if (ts.isObjectBindingPattern(node)) return ts.factory.createIdentifier("options");
  if (!ts.isUnionTypeNode(node)) return node;
  const byText = new Map(node.types.map((type) => [print(type), type]));
  byText.delete("undefined"); // A "?" says that already.
  return ts.factory.createUnionTypeNode([...byText.keys()].sort().map((text) => byText.get(text)));
}

// So that a new dtype changes one line.
const short = (node) => print(plain(node)).replace(/"bf16" \| "bool"( \| "\w+")+/g, "DType");
const show = (type) => short(checker.typeToTypeNode(type, undefined, FLAGS));
const showAlias = (type) => print(plain(checker.typeToTypeNode(type, undefined, FLAGS | ts.NodeBuilderFlags.InTypeAlias)));
const showCall = (signature) => short(checker.signatureToSignatureDeclaration(signature, ts.SyntaxKind.CallSignature, undefined, FLAGS));

function* memberLines(name, type, inherited = []) {
  for (const signature of type.getCallSignatures()) yield name + showCall(signature);
  for (const member of type.getProperties()) {
    if (member.name.includes("#") || inherited.includes(member.name)) continue;
    if (member.declarations && !member.declarations.some(isOurs)) continue;
    const optional = member.flags & ts.SymbolFlags.Optional ? "?" : "";
    const key = member.name.replace(/^__@(\w+)@\d+$/, "[Symbol.$1]");
    yield `${name}.${key}${optional}: ${show(checker.getTypeOfSymbol(member))}`;
  }
}

function* classLines(name, symbol) {
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  const base = type.getBaseTypes().find((each) => each.symbol?.name === "Value");
  yield `${name}: class${base ? " extends Value" : ""}`;
  for (const { declaration } of checker.getTypeOfSymbol(symbol).getConstructSignatures()) {
    if (declaration && isOurs(declaration)) yield `${name}.constructor${showCall(checker.getSignatureFromDeclaration(declaration))}`;
  }
  yield* memberLines(name, type, base?.getProperties().map((member) => member.name));
}

function* typeLines(name, type) {
  if (!(type.flags & ts.TypeFlags.Object) || checker.isArrayLikeType(type)) return yield `${name}: type ${showAlias(type)}`;
  yield `${name}: type`;
  yield* memberLines(name, type);
}

function* moduleLines(prefix, module) {
  for (const exported of checker.getExportsOfModule(module)) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const name = prefix + exported.name;
    if (symbol.flags & ts.SymbolFlags.ValueModule) yield* moduleLines(`${name}.`, symbol);
    else if (symbol.flags & ts.SymbolFlags.Class) yield* classLines(name, symbol);
    else if (symbol.flags & ts.SymbolFlags.Value) yield `${name}: ${show(checker.getTypeOfSymbol(symbol))}`;
    else yield* typeLines(name, checker.getDeclaredTypeOfSymbol(symbol));
  }
}

export const lines = () => [...moduleLines("", checker.getSymbolAtLocation(program.getSourceFile(ENTRY)))];

/** Such as a mention of something that was stripped as internal. */
export const typeErrors = () => program.getSourceFiles().filter(isOurs)
  .flatMap((file) => program.getSemanticDiagnostics(file))
  .map(({ file, messageText }) => `${path.basename(file.fileName)}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`);
