import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Skimmer } from '../../src/input/skim.js';
import { parseJson } from '../../src/json.js';
import { auditFiles, filesOf } from '../support/fixtures.js';

const skimmer = new Skimmer({
  marks: [],
  rules: [],
  unread: [{ head: /^\{"pad":/, before: /"text":"/g, unless: /KEEP/ }],
});
const skimmed = (line: string) => skimmer.read(Buffer.from(line), 0, Buffer.byteLength(line));
const pad = 'x'.repeat(3000);
const text = fc
  .array(fc.constantFrom('"', '\\', '"text":"', '",', '"}', 'é', 'a'))
  .map((pieces) => pieces.join(''));
const lineOf = (a: string, b: string) =>
  JSON.stringify({ pad, text: a, kept: a, in: [{ text: b }] });

test('empties the named strings and nothing else, whatever they hold', () => {
  const property = fc.property(text, text, (a, b) => {
    expect(skimmed(lineOf(a, b))).toEqual({ pad, text: '', kept: a, in: [{ text: '' }] });
  });
  fc.assert(property, { seed: 1 });
});

test('a line that is torn and glued to the next is left to the parser', () => {
  const line = lineOf('a\\"b', '"}');
  for (let end = pad.length; end < line.length; end++) {
    const glued = line.slice(0, end) + line;
    expect([skimmed(glued), parseJson(glued)]).toEqual([undefined, undefined]);
  }
});

test("another format's line, and one that `unless` names, are left to the parser", () => {
  expect(skimmed(JSON.stringify({ text: pad }))).toBeUndefined();
  expect(skimmed(lineOf('KEEP', ''))).toBeUndefined();
});

// Fixtures have placeholders for text, which leave many lines too short to be cut.
test.each([
  'atof/subagents',
  'deepagents/js-protocol-subagents',
  'deepagents/py-anthropic-uploads',
  'deepagents/py-responses-events',
  'hermes/subagents-export',
  'otlp/five-codecs-openinference',
])('%s with long text gives the runs of a full parse', async (name) => {
  const files = Object.fromEntries(
    Object.entries(filesOf(name)).map(([path, content]) => [
      path,
      String(content).replaceAll(/"(?:content|text)": ?"[^"\\]*/g, `$&${pad}`),
    ]),
  );
  const usageOf = async (fullParse: boolean) =>
    (await auditFiles(files, { fullParse })).runs.map((run) => [run.id, run.model_usage]);
  expect(await usageOf(false)).toEqual(await usageOf(true));
});
