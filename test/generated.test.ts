/** Files that are made from the code. `npx vitest run generated --update` writes them anew. */
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Command, Option } from 'commander';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { reportSchema } from '../src/analysis/report-schema.js';
import { configSchema } from '../src/cli/config.js';
import { createProgram } from '../src/cli/main.js';
import { Cli } from '../src/cli/options.js';
import { groupBy } from '../src/collections.js';
import { archiveSchema } from '../src/extractors/archive/schema.js';
import { attemptLogSchema } from '../src/extractors/attempt-log/schema.js';
import { extractors } from '../src/extractors/index.js';
import { audit, gapCodes } from '../src/index.js';
import { KIND_MEANINGS, KIND_NAMES } from '../src/render/words.js';
import { fixture } from './support/fixtures.js';
import { schemaTables } from './support/schema-tables.js';

// As input, so that a schema allows the keys that a later release may add.
const jsonSchemaOf = (schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input' });

test.each([
  ['report', reportSchema],
  ['attempt-log', attemptLogSchema],
  ['archive', archiveSchema],
])('schemas/%s.schema.json is in step with its type', async (name, schema) => {
  const text = `${JSON.stringify(jsonSchemaOf(schema), undefined, 2)}\n`;
  await expect(text).toMatchFileSnapshot(`../schemas/${name}.schema.json`);
});

test('schemas/config.schema.json is in step with the options', async () => {
  const text = `${JSON.stringify(configSchema(createProgram()), undefined, 2)}\n`;
  await expect(text).toMatchFileSnapshot('../schemas/config.schema.json');
});

test('docs/reference/commands.md is in step with the help', async () => {
  const program = createProgram();
  const shared = new Cli().inputOptions();
  const isShared = ({ flags }: Option) =>
    shared.options.some((it) => it.flags === flags) ||
    /--(?:output|config|no-config)\b/.test(flags);
  const helpOf = (command: Command, shows: (option: Option) => boolean) => {
    let help = '';
    const output = { writeOut: (text: string) => (help += text), getOutHelpWidth: () => 100 };
    const visibleOptions = () => command.options.filter(shows);
    command.configureOutput(output).configureHelp({ ...command.configureHelp(), visibleOptions });
    command.outputHelp();
    return help;
  };
  const block = (text: string) => `\`\`\`text\n${text}\`\`\`\n`;
  const readers = program.commands.filter(({ options }) =>
    options.some((it) => it.long === '--since'),
  );
  const page = [
    "<!-- Written by test/generated.test.ts from the commands' help in src/cli/. -->\n",
    '# Commands\n',
    'This is what `--help` prints. [Options and configuration](options.md) explains the shared options.\n',
    block(helpOf(program, () => true)),
    '## Shared options\n',
    `These belong to ${readers.map((it) => `\`${it.name()}\``).join(', ')}.\n`,
    block(/Options:\n(.*?\n)\n/s.exec(helpOf(readers[0], isShared))![1]),
    ...program.commands.flatMap((command) => [
      `## ${command.name()}\n`,
      block(helpOf(command, (option) => !readers.includes(command) || !isShared(option))),
    ]),
  ];
  await expect(page.join('\n')).toMatchFileSnapshot('../docs/reference/commands.md');
});

test('docs/reference/report.md is in step with the schema', async () => {
  const page = [
    '<!-- Written by test/generated.test.ts from the descriptions in src/analysis/report-schema.ts. -->\n',
    '# The report\n',
    'These are the keys of `audit --json`, as in [`report.schema.json`](../../schemas/report.schema.json).',
    "A key with `?` can be absent. Each `model_usage` also fits NeMo Fabric's schema.",
    '[JSON and CSV](json.md) has the other commands, and says what is stable.\n',
    schemaTables('Report', jsonSchemaOf(reportSchema)),
  ];
  await expect(page.join('\n')).toMatchFileSnapshot('../docs/reference/report.md');
});

test('a report of every format fits the JSON Schema', async () => {
  const report = await audit({ paths: [fixture('.')], by: 'model', since: '2000-01-01' });
  const validate = new Ajv2020({ validateFormats: false, strictTypes: false }).compile(
    jsonSchemaOf(reportSchema),
  );
  validate(JSON.parse(JSON.stringify(report)));
  expect(validate.errors).toBeNull();
});

test('each gap code is defined once, in snake_case', () => {
  const codes = gapCodes.map(({ code }) => code);
  expect(
    codes.filter((code, at) => codes.indexOf(code) !== at || !/^[a-z_]{1,64}$/.test(code)),
  ).toEqual([]);
});

test('docs/reference/gap-codes.md is in step with the codes', async () => {
  const cell = (text: string) => text.replaceAll(/[|<*$]/g, '\\$&');
  const sections = [...groupBy(gapCodes, ({ source }) => source)].flatMap(([source, codes]) => [
    `\n## ${source}\n`,
    '| Code | Kind | Reason | What happened | Next step |',
    '| --- | --- | --- | --- | --- |',
    ...codes.map(
      (it) =>
        `| \`${it.code}\` | ${KIND_NAMES[it.kind]} | \`${it.reason}\` | ${cell(it.summary)} | ${cell(it.remedy)} |`,
    ),
  ]);
  const page = [
    '<!-- Written by test/generated.test.ts from the gap tables in src/. -->\n',
    '# Gap codes\n',
    'A null figure has a gap, whose code says what happened. `fabric-usage explain CODE` prints its entry.\n',
    ...Object.entries(KIND_MEANINGS).map(
      ([kind, meaning]) => `- **${KIND_NAMES[kind as keyof typeof KIND_NAMES]}**: ${meaning}`,
    ),
    ...sections,
  ];
  await expect(`${page.join('\n')}\n`).toMatchFileSnapshot('../docs/reference/gap-codes.md');
});

test('a loss has one code for all formats', () => {
  const formats = new Set(extractors.map(({ name }) => name));
  const own = gapCodes.filter(({ source, kind }) => formats.has(source) && kind === 'loss');
  // NeMo Fabric's contract names this one.
  expect(own.map(({ code }) => code)).toEqual(['model_usage_invalid']);
});
