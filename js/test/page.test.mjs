// The page, used as a visitor would use it. The suites share one browser.
import "./page/start.mjs";
import "./page/inspector.mjs";
import "./page/digits.mjs";
import "./page/models.mjs";
import "./page/onnx.mjs";
