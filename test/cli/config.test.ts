import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configSchema } from '../../src/cli/config.js';
import { createProgram } from '../../src/cli/main.js';
import { BIN, cli } from '../support/cli.js';
import { fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const json = JSON.stringify;
const fitsSchema = new Ajv2020({ allowUnionTypes: true }).compile(configSchema(createProgram()));

/** The options that a command ends up with, given this file in the user's configuration folder. */
async function optionsOf(content: string | Uint8Array, name: string, ...args: string[]) {
  const folder = scratch({ 'fabric-usage/fabric-usage.json': content });
  vi.stubEnv('XDG_CONFIG_HOME', folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const program = createProgram();
  const command = program.commands.find((it) => it.name() === name)!.action(() => {});
  await program.parseAsync([name, ...args], { from: 'user' });
  return command.opts();
}

test('values go through the parsers of their options, and flags win', async () => {
  const config = { assume: ['a,b', 'c'], exclude: 'x', 'max-cost': 2.5, 'max-tokens': '2M' };
  expect(fitsSchema(config)).toBe(true);
  expect(await optionsOf(json(config), 'check', '--exclude', 'y')).toMatchObject({
    assume: ['a', 'b', 'c'],
    exclude: ['y'],
    maxCost: 2_500_000_000,
    maxTokens: 2_000_000,
  });
  expect(await optionsOf(json(config), 'check', '--no-config')).not.toHaveProperty('maxCost');
});

test('a format holds where a command has it, unless a flag names another', async () => {
  const formatOf = async (config: object, name: string, ...args: string[]) =>
    (await optionsOf(json(config), name, ...args)).format;
  expect(await formatOf({ format: 'csv' }, 'audit')).toBe('csv');
  expect(await formatOf({ format: 'csv' }, 'check')).toBe('text');
  expect(await formatOf({ format: 'csv' }, 'audit', '--json')).toBe('json');
  expect(await formatOf({ json: true }, 'calls')).toBe('jsonl');
  expect(await formatOf({ json: true }, 'audit', '--format', 'text')).toBe('text');
});

test("check's limits do not reach another command's options", async () => {
  const options = await optionsOf(json({ 'max-cost': 1 }), 'meter', '--out', 'x', 'true');
  expect(options).not.toHaveProperty('maxCost');
});

test('a path is relative to the file, which may be in UTF-16', async () => {
  const content = Buffer.from(`\uFEFF${json({ prices: 'rates.json' })}\r\n`, 'utf16le');
  const { prices, config } = await optionsOf(content, 'audit');
  expect([prices].flat()).toEqual([join(config, '../rates.json')]);
});

test.each([
  [{ output: 'x' }, '"output" can only be given as a flag'],
  [{ maxCost: 1 }, 'unknown key "maxCost"; write "max-cost"'],
  [{ colour: 1 }, 'unknown key "colour"; the keys are'],
  [{ since: ['2027-01-01'] }, '"since" takes a string'],
  [{ format: 'pdf' }, '"format" takes text, json'],
  [{ 'max-cost': null }, '"max-cost" takes a string or a number'],
  [[], 'it must hold one object'],
])('%j is refused, by the schema too', async (config, message) => {
  await expect(optionsOf(json(config), 'audit')).rejects.toThrow(`fabric-usage.json: ${message}`);
  expect(fitsSchema(config)).toBe(false);
});

test("the current folder's file wins over the user's, and the output names it", () => {
  const cwd = scratch({ 'fabric-usage.json': json({ 'max-tokens': 5 }) });
  const HOME = scratch({ '.config/fabric-usage/fabric-usage.json': 'not JSON' });
  const { status, stdout } = cli(['check', fixture('codex/plain-log')], { cwd, env: { HOME } });
  expect(status).toBe(1);
  expect(stdout).toContain('Options were taken from fabric-usage.json.');
});

test('a report can be saved under that name, and is then no configuration', () => {
  const [cwd, paths] = [scratch(), [process.execPath, BIN, fixture('codex/plain-log')]];
  const script = '"$0" "$1" audit "$2" --json > fabric-usage.json && "$0" "$1" check "$2"';
  const { stdout } = spawnSync('sh', ['-c', script, ...paths], {
    cwd,
    env: { HOME: cwd },
    encoding: 'utf8',
  });
  expect(stdout).toMatch(/^Passed/);
});

test('an empty file is refused, as it may have held the limits', async () => {
  await expect(optionsOf('', 'check')).rejects.toThrow('cannot be read as JSON');
});

test('--output spares the configuration file', () => {
  const cwd = scratch({ 'fabric-usage.json': '{}' });
  const { status, stderr } = cli(
    ['audit', fixture('codex/plain-log'), '-o', './fabric-usage.json'],
    { cwd },
  );
  expect([status, stderr]).toEqual([2, expect.stringContaining('will not be overwritten')]);
});
