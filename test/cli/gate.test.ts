import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { amountParser, fieldList } from '../../src/cli/values.js';
import { cli } from '../support/cli.js';
import { fixture } from '../support/fixtures.js';
import { reportOf, run } from '../support/reports.js';
import { scratch } from '../support/scratch.js';

/** It costs 11,278,800 nano-USD. */
const EXACT = fixture('claude-code/plain-log');
const KILLED = fixture('claude-code/sigint-log');
const saved = (tokens: number) => JSON.stringify(reportOf([run(tokens)]));

describe('option values', () => {
  const costLimit = amountParser('--max-cost <usd>');
  const tokenLimit = amountParser('--max-tokens <count>');
  const percentLimit = amountParser('--max-increase <percent>');

  test.each([
    [costLimit, '1.005', 1_005_000_000],
    [costLimit, '$.000000001', 1],
    [costLimit, '9007199.254740991', Number.MAX_SAFE_INTEGER],
    [costLimit, '0', 0],
    [tokenLimit, '1,000,000', 1e6],
    [tokenLimit, '1_000', 1000],
    [tokenLimit, '1.1M', 1_100_000],
    [tokenLimit, '250k', 250_000],
    [percentLimit, '2.5%', 2.5],
    [percentLimit, '0', 0],
    [
      fieldList,
      'cost, cache-read,output_tokens',
      ['estimated_cost', 'cached_input_tokens', 'output_tokens'],
    ],
  ])('case %# is read exactly', (parse, text, value) => {
    expect(parse(text)).toEqual(value);
  });

  test.each([
    [costLimit, ['', '$', '.', '-1', '1e3', '1,50', '0.0000000001', '€5', '9007200', 'NaN']],
    [tokenLimit, ['', 'k', '1.5', '-1', '0x10', '1.0001k', 'Infinity']],
    [percentLimit, ['', '%', '10', '0.1', '-5%']],
    [fieldList, ['', 'input,', 'price', '__proto__']],
  ])('case %# refuses what it cannot read', (parse, texts) => {
    for (const text of texts) expect(() => parse(text), text).toThrow(/^--[a-z-]+ takes /);
  });
});

test.each([
  [['check', EXACT, '--max-cost', '0.0112788'], 0, /^Passed/],
  [['check', EXACT, '--max-cost', '0.011278799'], 1, /^Failed: over --max-cost/],
  [['check', KILLED, '--max-tokens', '1b'], 1, /output_not_final[^]*\.jsonl:22/],
  [
    ['compare', `a=${EXACT}`, `b=${KILLED}`],
    0,
    /b: unknown, ratio .*\n +No known cost in 1 of 1 run of b\.[^]*--tolerate \d/,
  ],
  [['compare', EXACT, KILLED], 0, /unknown/],
  [['compare', `a=${EXACT}`, `b=${KILLED}`, '--max-increase', '900%'], 1, /^Failed/],
  [
    ['compare', fixture('harbor/two-agents'), '--by', 'agent', '--format', 'html'],
    0,
    /codex: lower/,
  ],
])('exit status, case %#', (args, status, words) => {
  expect(cli(args)).toEqual({ status, stdout: expect.stringMatching(words), stderr: '' });
});

test.each([
  [['check', '.'], 'no runs found'],
  [['check', EXACT, '--max-cost', 'lots'], '--max-cost takes'],
  [['compare', `a=${EXACT}`, `a=${KILLED}`], 'needs two arms'],
  [['compare', `a=${EXACT}`, 'b=.'], 'arm "b": no runs found'],
  [['compare', `a=${EXACT}`, 'b=*.none'], 'arm "b": nothing matches *.none'],
  [['compare', `a=${EXACT}`, 'b='], 'an arm is NAME=PATH'],
  [['compare', 'a=-', 'b=-'], 'only one arm'],
])('exit status 2 with one line, case %#', (args, words) => {
  const { status, stdout, stderr } = cli(args, { cwd: scratch() });
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr.trimEnd().split('\n')).toEqual([expect.stringContaining(words)]);
});

test('a path may hold `=`, a repeated name adds to its arm, and a failure still writes', () => {
  const cwd = scratch({
    'lr=1/r.json': saved(100),
    'lr=2/r.json': saved(200),
    'x.json': saved(400),
  });
  const args = ['lr=1', 'b=lr=2', 'b=x.json', '--max-increase', '10%', '--json', '-o', 'out.txt'];
  expect(cli(['compare', ...args], { cwd }).status).toBe(1);
  expect(JSON.parse(readFileSync(join(cwd, 'out.txt'), 'utf8')).comparisons).toMatchObject([
    { baseline: 'lr=1', candidate: 'b', metric: 'cost', verdict: 'higher', ratio: 3 },
  ]);
});
