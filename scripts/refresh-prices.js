/**
 * Rewrites data/genai-prices.json from the newest release of pydantic's genai-prices, which comes
 * out on npm and on PyPI, not always together. It also has that release's own calculator price a
 * seeded sample of calls, which test/pricing/calculator.test.ts compares with our amounts.
 *
 * Run `npm run refresh-prices`. It needs npm, and Python 3.11 or later with venv.
 */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';

const NPM_NAME = '@pydantic/genai-prices';
const SEED = 14;
/** Of each provider's models, besides all those that have service tiers. */
const SAMPLED_MODELS = 12;

const run = (program, args, input) =>
  execFileSync(program, args, { input, encoding: 'utf8', maxBuffer: 2 ** 28 });

async function fromNpm(folder) {
  run('npm', ['install', '--prefix', folder, '--ignore-scripts', '--silent', NPM_NAME]);
  const read = (file) => readFileSync(join(folder, 'node_modules', NPM_NAME, file), 'utf8');
  const { version } = JSON.parse(read('package.json'));
  const library = createRequire(join(folder, 'index.js'))(NPM_NAME);
  const calculate = ({ usage, model, provider, time, when }) => {
    const options = { providerId: provider, timestamp: new Date(time), priceContext: when };
    const price = library.calcPrice(usage, model, options);
    return price && { listing: price.model.id, usd: price.total_price };
  };
  return {
    version,
    date: JSON.parse(run('npm', ['view', NPM_NAME, 'time', '--json']))[version],
    licence: read('LICENSE'),
    providers: await library.waitForUpdate(),
    calculate: (calls) => calls.map(calculate),
  };
}

function fromPyPi(folder) {
  run('python3', ['-m', 'venv', folder]);
  const python = join(folder, 'bin', 'python');
  run(python, ['-m', 'pip', 'install', '--quiet', 'genai-prices']);
  const ask = (task, input) =>
    JSON.parse(run(python, ['scripts/genai-prices.py', task], JSON.stringify(input)));
  return { ...ask('release'), calculate: (calls) => ask('calculate', calls) };
}

/** One item on each line, so that a refresh gives a diff that can be reviewed. */
const listOf = (items) => `[\n${items.join(',\n')}\n]`;
const withList = (members, key, items) =>
  `${JSON.stringify(members).slice(0, -1)},"${key}":${listOf(items)}}`;

/** Keeps only what src/pricing/catalog.ts declares. */
function catalogText({ version, date, providers }) {
  const modelText = ({ id, match, context_window, prices, price_variants }) =>
    JSON.stringify({ id, match, context_window, prices, price_variants });
  const sellers = providers.map(({ id, provider_match, model_match, models }) =>
    withList({ id, provider_match, model_match }, 'models', models.map(modelText)),
  );
  return withList({ version, date: date.slice(0, 10) }, 'providers', sellers);
}

function sampleText({ providers, date, calculate }) {
  const products = providers.flatMap(({ id: provider, models }, index) => {
    const size = Math.min(models.length, SAMPLED_MODELS);
    const some = fc.subarray(models, { minLength: size, maxLength: size });
    const [picked] = fc.sample(some, { seed: SEED + index, numRuns: 1 });
    return models
      .filter((model) => model.price_variants || picked.includes(model))
      .flatMap(({ id: model, price_variants = [] }) =>
        [{}, ...price_variants].map(({ when }) => ({ provider, model, when })),
      );
  });
  const count = (max) => fc.noBias(fc.nat(max));
  const often = (max) => fc.oneof(fc.constant(0), count(max));
  const prompt = fc.oneof(count(4000), count(30_000), count(330_000));
  const minutes = fc.oneof(count(60 * 24 * 80), count(60 * 24 * 500));
  const anyCall = fc.tuple(prompt, often(3000), often(900), count(9000), minutes);
  const drawn = fc.sample(anyCall, { seed: SEED, numRuns: products.length });
  const calls = drawn.map(([fresh, reads, writes, output, minutesAgo], index) => ({
    ...products[index],
    time: new Date(Date.parse(date.slice(0, 10)) + (10_000 - minutesAgo) * 60_000).toISOString(),
    usage: {
      input_tokens: fresh + reads + writes,
      cache_read_tokens: reads,
      cache_write_tokens: writes,
      output_tokens: output,
    },
  }));
  // A listing's id need not be one of its names. Such a call says nothing about that listing.
  const rows = calculate(calls).flatMap((price, index) => {
    const { provider, model, when = {}, time, usage } = calls[index];
    const row = [provider, model, when, time, ...Object.values(usage), price?.usd];
    return price?.listing === model ? [JSON.stringify(row)] : [];
  });
  return listOf(rows);
}

const folder = mkdtempSync(join(tmpdir(), 'refresh-prices-'));
try {
  const releases = [await fromNpm(join(folder, 'npm')), fromPyPi(join(folder, 'pypi'))];
  const [newest] = releases.toSorted((a, b) => Date.parse(b.date) - Date.parse(a.date));
  writeFileSync('data/genai-prices.json', `${catalogText(newest)}\n`);
  writeFileSync('data/genai-prices.LICENSE', newest.licence);
  writeFileSync('test/pricing/calculator-sample.json', `${sampleText(newest)}\n`);
  console.log(`genai-prices ${newest.version} of ${newest.date.slice(0, 10)}`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
