import { createRuntime } from '../index.js';
import { fieldsOf, spelled } from '../runtime/describe.js';
import { listed, loadInto } from './plugins.js';

export function listOps(plugins: string | undefined, reporter: string): string {
  const sw = createRuntime({ transport: 'embedded' });
  const ops = listed(plugins === undefined ? sw.registry.ops() : loadInto(sw, plugins));
  if (reporter === 'json') {
    const records = ops.map((op) => ({
      name: op.name,
      aliases: op.aliases ?? [],
      summary: op.summary ?? '',
      parameters: fieldsOf(op),
    }));
    return `${JSON.stringify(records, null, 2)}\n`;
  }
  return ops
    .map((op) => `${op.name}(${fieldsOf(op).map(spelled).join(', ')})\n${op.summary ? `    ${op.summary}\n` : ''}`)
    .join('');
}
