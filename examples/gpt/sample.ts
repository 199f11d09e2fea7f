import type { Gpt } from './model.js';

const TEMPERATURE = 0.8;

/** The prompt and `length` more bytes, drawn one at a time. Collective. */
export function sample(model: Gpt, prompt: string, length: number, seed: number): string {
  const { sw, training } = model;
  const generator = sw.generator(seed);
  const bytes = [...Buffer.from(prompt || '\n')];
  model.eval();
  const draw = (): number => {
    const context = sw.tensor([bytes.slice(-model.config.sequence)], { dtype: 'int64' });
    const logits = model.forward(context).select(1, -1).full();
    return Number(sw.multinomial(logits.div(TEMPERATURE).softmax(-1), 1, { generator }).item());
  };
  sw.noGrad(() => {
    for (let i = 0; i < length; i++) bytes.push(sw.scope(draw));
  });
  model.train(training);
  // A model may draw any byte, and a terminal would obey some.
  return Buffer.from(bytes)
    .toString()
    .replace(/[^\P{Cc}\n\t]/gu, '\ufffd');
}
