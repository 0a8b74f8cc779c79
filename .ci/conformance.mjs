// Checks the built command against NeMo Fabric's own test vectors and `model_usage` schema.
// Run from the project's root, after a build.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';

const SHARED = '../shared';
/** The vectors state it, but no `model_usage` has it. */
const NOT_PUBLISHED = 'peak_request_input_tokens';

const scratch = mkdtempSync(join(tmpdir(), 'fabric-usage-conformance-'));
const readShared = (path) => JSON.parse(readFileSync(join(SHARED, path), 'utf8'));
const fitsSchema = new Ajv2020({ validateFormats: false }).compile(
  readShared('conformance/model-usage.schema.json'),
);

function audit(...args) {
  const command = ['bin/fabric-usage.js', 'audit', '--json', ...args];
  const options = {
    env: { HOME: scratch },
    maxBuffer: 2 ** 30,
    stdio: 'pipe',
    timeout: 50_000,
    encoding: 'utf8',
  };
  return JSON.parse(execFileSync(process.execPath, command, options));
}

function resultOf({ name, usage: { extensions, ...counts }, accounting }) {
  const metadata = { ...extensions, 'nemo_fabric.usage_accounting.v1': accounting };
  return {
    runtime_id: `runtime-${name}`,
    invocation_id: 'invocation-1',
    status: 'succeeded',
    usage: { ...counts, metadata },
  };
}

function vectorFaults(vector) {
  const path = join(scratch, 'result.json');
  writeFileSync(path, JSON.stringify(resultOf(vector)));
  const report = audit(path);
  const [{ model_usage: usage, findings }] = report.runs;
  const faults = Object.entries(vector.expected).flatMap(([field, { complete, observed }]) => {
    if (field === NOT_PUBLISHED) return [];
    if (usage[field] === complete && usage.observed[field] === observed) return [];
    const got = `${usage[field]} (observed ${usage.observed[field]})`;
    return `${field} is ${got}, not ${complete} (observed ${observed})`;
  });
  const rejection = findings.find(({ code }) => code === 'model_usage_invalid');
  if (rejection) faults.push(`rejected: ${rejection.detail}`);
  return [...faults, ...schemaFaults(report)];
}

function schemaFaults(report) {
  const parts = [
    ['totals', report.totals],
    ...usagesIn(report.by_state, 'by_state'),
    ...usagesIn(report.groups, 'groups'),
    ...usagesIn(report.runs, 'runs'),
  ];
  return parts.flatMap(([path, usage]) => {
    if (usage && fitsSchema(usage)) return [];
    const [error] = fitsSchema.errors ?? [];
    return `${path}${error?.instancePath ?? ''} ${error?.message ?? 'is absent'}`;
  });
}

/** Every `model_usage` below a value, with its path. */
function usagesIn(value, path) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) =>
    key === 'model_usage' ? [[`${path}/${key}`, member]] : usagesIn(member, `${path}/${key}`),
  );
}

function faultsOf(check) {
  try {
    return check();
  } catch (error) {
    return [(error.stderr || error.message).trim().split('\n')[0]];
  }
}

const corpora = readdirSync(join(SHARED, 'corpus'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => join(SHARED, 'corpus', name));
const NOT_TRACES = ['--exclude', 'truth.json', '--exclude', 'ledger.jsonl'];

const checks = [
  ...readShared('conformance/fabric-normalization.json').map((vector) => [
    vector.name,
    () => vectorFaults(vector),
  ]),
  ...corpora.map((folder) => [
    folder,
    () => schemaFaults(audit('--by', 'model', ...NOT_TRACES, folder)),
  ]),
];

let failed = 0;
for (const [name, check] of checks) {
  const faults = faultsOf(check);
  for (const fault of faults) console.log(`${name}: ${fault}`);
  if (faults.length > 0) failed++;
}
rmSync(scratch, { recursive: true });
console.log(`${checks.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
