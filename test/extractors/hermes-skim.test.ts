import fc from 'fast-check';
import { expect, test } from 'vitest';
import { skim } from '../../src/extractors/hermes/skim.js';
import { Skimmer } from '../../src/input/skim.js';
import { auditFiles, filesOf } from '../support/fixtures.js';

const line = String(filesOf('hermes/plain-export')['sessions.jsonl']).trimEnd();
const piece = fc.constantFrom('", ', '", "', '\\', 'tool_call_id": ', '"system_prompt": "', 'é');

const skimmed = (text: string): any =>
  new Skimmer(skim).read(Buffer.from(text), 0, Buffer.byteLength(text));
const contentsOf = (text: string) => skimmed(text).messages.map((it: any) => it.content);

test('cuts the system prompt and the text of messages', () => {
  expect(skimmed(line).system_prompt).toBe('');
  expect(contentsOf(line).filter(Boolean)).toEqual([]);
});

test.each([
  ['a summary', '"role": "user", "content": "', '$&[CONTEXT COMPACTION] '],
  ['an archived message', '"compacted": 0', '"compacted": 1'],
])('cuts only tool output from the messages of a session with %s', (_, from, to) => {
  const changed = line.replace(from, to);
  expect(contentsOf(changed)).toEqual(
    JSON.parse(changed).messages.map((it: any) => (it.role === 'tool' ? '' : it.content)),
  );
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
