// Leapfrog steps of bodies under gravity, with forces as the gradient of the potential energy.
import assert from "node:assert/strict";
import * as tw from "tenweft";

const [BODIES, STEPS, DT, SOFTENING] = [24, 20, 0.01, 0.05];

const context = await tw.init({ device: "cpu" });
const random = new tw.random.Generator(7);
const mass = random.uniform([BODIES], { low: 0.02, high: 0.06 });
const [position, velocity] = tw.scope(() =>
  [1, 0.2].map((std) => tw.variable(tw.stack([0, 1, 2].map(() => random.normal([BODIES], { std })), -1))));

function potential(at) {
  const squares = at.expandDims(1).sub(at).square().sum(-1);
  const index = tw.arange(BODIES);
  const pairs = mass.expandDims(1).mul(mass).mul(squares.add(SOFTENING).rsqrt());
  return tw.where(index.expandDims(1).less(index), pairs, 0).sum().neg();
}

const step = tw.compile((dt) => {
  const middle = position.add(velocity.mul(dt.div(2)));
  velocity.assign(velocity.sub(tw.grad(potential)(middle).div(mass.reshape([-1, 1])).mul(dt)));
  position.assign(middle.add(velocity.mul(dt.div(2))));
});

async function energy() {
  const total = tw.scope(() => potential(position).add(velocity.square().sum(1).matmul(mass).div(2)));
  return total.item().finally(() => total.dispose());
}

function hostStep(m, x, v) {
  const drift = () => v.forEach((speed, i) => (x[i] += (speed * DT) / 2));
  drift();
  for (let a = 0; a < BODIES; a++) {
    for (let b = 0; b < BODIES; b++) {
      const apart = [0, 1, 2].map((k) => x[3 * b + k] - x[3 * a + k]);
      const pull = m[b] * (Math.hypot(...apart) ** 2 + SOFTENING) ** -1.5;
      apart.forEach((d, k) => (v[3 * a + k] += pull * d * DT));
    }
  }
  drift();
}

const [m, x, v] = await Promise.all([mass, position, velocity].map(async (t) => [...(await t.read())]));
const before = await energy();
for (let i = 0; i < STEPS; i++) {
  step(DT);
  hostStep(m, x, v);
}
for (const [tensor, expected] of [[position, x], [velocity, v]]) {
  assert.deepEqual(tensor.shape, [BODIES, 3]);
  (await tensor.read()).forEach((value, i) => assert.ok(Math.abs(value - expected[i]) < 1e-4, `element ${i}`));
}
assert.ok(Math.abs((await energy()) / before - 1) < 1e-3);
assert.throws(() => position.matmul(position), (error) => error instanceof tw.CoreError && error.kind === "value");
step.dispose();
context.close();
