// The inspector. tests/python/test_cli_expressions.py holds its language against NumPy.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFitsPhone, errorOf, pageOn } from "./visitor.mjs";

async function inspect(page, expression) {
  await page.fill("#expression", expression);
  await page.keyboard.press("Enter");
  return errorOf(page, "#inspector");
}

test("shows the WGSL and the profile of an expression, on a phone too", async () => {
  const page = await pageOn("gpu");
  assert.equal(await inspect(page, "sum(exp(-abs(tanh(a * b + a) - b / 2)) * v, axis=1)"), "");
  assert.match(await page.textContent("#result"), /f32 \[256\]/);
  assert.match(await page.textContent("#wgsl"), /@compute/);
  assert.match(await page.textContent("#profile"), /tanh/);
  await assertFitsPhone(page, "#inspector");
});

test("prints whole numbers exactly, and others in the digits of their f32", async () => {
  const page = await pageOn("cpu");
  const cases = {
    "-2 ** 2 + 20 - 3 - 2 * 12 / 4 / 2": "f32 []\n10",
    "(a == a).sum()": "i32 []\n65536",
    "[16777217, -2147483648]": "i32 [2]\n16777217, -2147483648",
    "4294967295": "u32 []\n4294967295",
    "[65536.0, 2.0**40, 1e20, -0.0, nan, -inf]": "f32 [6]\n65536, 1099511627776, 1e+20, -0, nan, -inf",
    "arange(7.0) * 10**-3 * [0, 1, 2, 0, 0, 0, 0]": "f32 [7]\n0, 0.001, 0.004, 0, 0, 0,\u00a0…",
    "arange(-1, 1) >= 0": "bool [2]\nFalse, True",
  };
  for (const [expression, result] of Object.entries(cases)) {
    assert.equal(await inspect(page, expression), "");
    assert.equal(await page.textContent("#result"), `${expression} → ${result}`);
  }
});

test("explains a bad expression, and shows no earlier result beside it", async () => {
  const page = await pageOn("cpu");
  assert.match(await inspect(page, "a + (b"), /column 7: expected ',' or '\)', but the expression ends/);
  assert.ok(await page.isHidden("#result"));
  assert.match(await inspect(page, "constructor(a)"), /unknown function 'constructor'/);
  assert.match(await inspect(page, "a + w"), /256/);
  assert.match(await inspect(page, "0<a<1"), /do not chain/);
  assert.match(await inspect(page, "maximum(a, axis=1)"), /no parameter 'axis'/);
});

test("keeps typed markup as text", async () => {
  const page = await pageOn("cpu");
  assert.match(await inspect(page, "<img src=x onerror=document.title=1>"), /column 1: expected a value, not '<'/);
  // This is both a tag and a valid expression, so it gets as far as being echoed.
  assert.equal(await inspect(page, "(a <b) > a"), "");
  assert.match(await page.textContent("#result"), /^\(a <b\) > a/);
  assert.equal(await page.locator("img, #result *").count(), 0);
});
