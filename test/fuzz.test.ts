import fc from 'fast-check';
import { expect, test } from 'vitest';
import { reportSchema } from '../src/analysis/report-schema.js';
import { auditFiles, cases, filesOf } from './support/fixtures.js';
import { joinLines, linesOf } from './support/mutations.js';

const SETTINGS = {
  seed: Number(process.env.SEED ?? 2027),
  numRuns: Number(process.env.TRIES ?? 3),
  unbiased: true,
  endOnFailure: true,
  includeErrorInReport: true,
};
const ODD_VALUES = [
  null,
  true,
  -1,
  0.5,
  2 ** 53,
  1e308,
  '',
  '__proto__',
  [],
  [null],
  {},
  { toString: 1 },
];
const [intact] = Object.values(filesOf('codex/plain-stream'));
const position = fc.nat(10 ** 7);

async function expectValidReport(files: Record<string, Buffer | string>) {
  // An intact trace beside them, so that there is always a run to report.
  const report = await auditFiles({ ...files, 'intact.jsonl': intact }, { by: 'week' });
  const issue = reportSchema.safeParse(report).error?.issues[0];
  expect(issue, issue?.path.join('.')).toBeUndefined();
}

/** Every place in a value, as its holder and key. */
function* slots(value: any): Generator<[any, string]> {
  if (typeof value !== 'object' || value === null) return;
  for (const key of Object.keys(value)) {
    yield [value, key];
    yield* slots(value[key]);
  }
}

function recordsOf(content: Buffer): unknown[] {
  for (const texts of [linesOf(content), [content.toString()]]) {
    try {
      return texts.map((text) => JSON.parse(text));
    } catch {
      continue;
    }
  }
  return [];
}

test.each(cases)('$name survives changed bytes and values', async ({ name }) => {
  const files = filesOf(name);
  const path = fc.constantFrom(...Object.keys(files));
  const changes = fc.array(fc.tuple(position, fc.nat(255)), {
    minLength: 1,
    maxLength: 40,
    size: 'max',
  });
  await fc.assert(
    fc.asyncProperty(path, changes, async (file, edits) => {
      const bytes = Buffer.from(files[file]!);
      for (const [at, byte] of edits.slice(0, 3)) bytes[at % bytes.length] = byte;
      await expectValidReport({ ...files, [file]: bytes });

      const records = recordsOf(files[file]!);
      const all = [...slots(records)];
      if (all.length === 0) return;
      for (const [at, pick] of edits) {
        const [holder, key] = all[at % all.length]!;
        holder[key] = ODD_VALUES[pick % ODD_VALUES.length];
      }
      await expectValidReport({
        ...files,
        [file]: joinLines(records.map((it) => JSON.stringify(it))),
      });
    }),
    SETTINGS,
  );
});
