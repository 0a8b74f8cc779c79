import fc from 'fast-check';
import { expect, test } from 'vitest';
import { skim } from '../../src/extractors/hermes/skim.js';
import { auditFiles, filesOf } from '../support/fixtures.js';

const line = String(filesOf('hermes/plain-export')['sessions.jsonl']).trimEnd();
const piece = fc.constantFrom('", ', '", "', '\\', 'tool_call_id": ', '"system_prompt": "', 'é');

test('cuts tool output and the system prompt', () => {
  const cut = line.replaceAll(/<tool output>|<system prompt>/g, '');
  expect(skim.shorten?.(line)).toBe(cut);
});

test('agrees with a full parse, whatever the bulk holds and wherever a line is torn', async () => {
  const tear = fc.option(fc.nat(line.length), { freq: 2 });
  await fc.assert(
    fc.asyncProperty(fc.array(piece), tear, async (pieces, at) => {
      const other = line
        .replace('"id": "', '"id": "other')
        .replaceAll(/"<tool output>"|"<system prompt>"/g, JSON.stringify(pieces.join('')));
      const files = { 'a.jsonl': `${line}\n${other.slice(0, at ?? 0)}${other}\n` };
      const { totals } = await auditFiles(files, { assume: ['all'] });
      expect(totals).toEqual(
        (await auditFiles(files, { assume: ['all'], fullParse: true })).totals,
      );
    }),
    { seed: 3, numRuns: 100 },
  );
});
