import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { getOrCreate } from '../../src/collections.js';
import { audit, type AuditOptions, type ModelUsage, type Report } from '../../src/index.js';
import { ROOT } from './cli.js';
import { scratch } from './scratch.js';

export const FIELDS = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'total_tokens',
] as const;

type Totals = Partial<Record<(typeof FIELDS)[number], number | null>>;

/** `fixtures/<format>/<name>.truth.json`, beside the folder of traces. See fixtures/README.md. */
export interface Truth {
  about: string;
  billed?: (Totals & { models?: Record<string, Totals> }) | null;
  provable: Totals;
  observed?: Totals;
  assuming?: Totals;
  codes: string[];
}

const FIXTURES = join(ROOT, 'fixtures');

export const fixture = (name: string) => join(FIXTURES, name);

export const cases = readdirSync(FIXTURES, { withFileTypes: true })
  .filter((format) => format.isDirectory())
  .flatMap(({ name: format }) =>
    readdirSync(fixture(format))
      .filter((file) => file.endsWith('.truth.json'))
      .map((file) => ({
        name: `${format}/${file.replace('.truth.json', '')}`,
        truth: JSON.parse(readFileSync(fixture(`${format}/${file}`), 'utf8')) as Truth,
      })),
  );

/** A fixture's files by relative path, to be changed and given to `auditFiles`. */
export function filesOf(name: string): Record<string, Buffer> {
  const paths = readdirSync(fixture(name), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(
    paths.map((path) => [relative(fixture(name), path), readFileSync(path)]),
  );
}

const reports = new Map<string, Promise<Report>>();

/** Many tests ask for the same report. They share one, which is frozen so that none can change it. */
export const auditFixture = (name: string, options: AuditOptions = {}) =>
  getOrCreate(reports, JSON.stringify([name, options]), () =>
    audit({ ...options, paths: [fixture(name)] }).then(frozen),
  );

function frozen<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

export const auditFiles = (
  files: Record<string, string | Uint8Array>,
  options: AuditOptions = {},
) => audit({ ...options, paths: [scratch(files)] });

export const totalsOf = (usage: Pick<ModelUsage, (typeof FIELDS)[number]>) =>
  Object.fromEntries(FIELDS.map((field) => [field, usage[field]]));

/** The codes of the gaps that null the total, sorted. */
export const codesOf = ({ totals }: Report) => [
  ...new Set(
    totals.gaps.filter((gap) => gap.dimensions.includes('total_tokens')).map((gap) => gap.code),
  ),
];
