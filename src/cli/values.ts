/** Parsers for option values. Amounts are read digit by digit, so that a limit is exact. */
import { InvalidArgumentError } from 'commander';
import { FIELD_NAMES } from '../analysis/check.js';
import { InputError, type Field } from '../index.js';

const DECIMAL = /^(?=\.?\d)(\d*|\d{1,3}(?:,\d{3})+|\d{1,3}(?:_\d{3})+)(?:\.(\d+))?$/;
const POWERS: Record<string, number> = { k: 3, m: 6, b: 9 };

/** For each placeholder: what it takes, and its reader, which gives undefined for anything else. */
const AMOUNTS = {
  '<count>': { takes: 'a whole number like 250000, 250k or 1.5M', read: readTokens },
  '<usd>': { takes: 'US dollars like 2.50, to at most nine places', read: readNanoUsd },
  '<percent>': { takes: 'a percentage like 10% or 2.5%', read: readPercent },
};

export type AmountFlags = `--${string} ${keyof typeof AMOUNTS}`;

export function amountParser(flags: AmountFlags): (text: string) => number {
  const [option, placeholder] = flags.split(' ') as [string, keyof typeof AMOUNTS];
  const { takes, read } = AMOUNTS[placeholder];
  return (text) => read(text) ?? refuse(option, takes, text);
}

function readTokens(text: string): number | undefined {
  const power = POWERS[text.slice(-1).toLowerCase()];
  return power === undefined ? scaled(text, 0) : scaled(text.slice(0, -1), power);
}

function readNanoUsd(text: string): number | undefined {
  return scaled(text.replace(/^\$/, ''), 9);
}

/** The sign is needed, since 0.1 could mean 10% or 0.1%. */
function readPercent(text: string): number | undefined {
  if (text === '0') return 0;
  const millionths = text.endsWith('%') ? scaled(text.slice(0, -1), 6) : undefined;
  return millionths && millionths / 1e6;
}

export function upTo(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It takes a whole number from 0 to ${most}.`);
  };
}

export function topCount(text: string): number {
  if (text === 'all') return Infinity;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It takes a whole number from 1 up, or all.');
}

export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim())];
}

export function repeatable(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** Takes a field's short name, or its name in the JSON report. */
export function fieldList(text: string, earlier: Field[] = []): Field[] {
  const fields = Object.keys(FIELD_NAMES) as Field[];
  const named = (name: string): Field =>
    fields.find((field) => name === field || name.replaceAll('_', '-') === FIELD_NAMES[field]) ??
    refuse('--require', Object.values(FIELD_NAMES).join(', '), name);
  return [...earlier, ...commaList(text).map(named)];
}

/** A decimal times a power of ten, if that is a whole number that can be held exactly. */
function scaled(decimal: string, power: number): number | undefined {
  const [, whole, fraction = ''] = DECIMAL.exec(decimal) ?? [];
  if (whole === undefined || /[^0]/.test(fraction.slice(power))) return undefined;
  const value = Number(whole.replace(/[,_]/g, '') + fraction.slice(0, power).padEnd(power, '0'));
  return Number.isSafeInteger(value) ? value : undefined;
}

function refuse(option: string, expected: string, text: string): never {
  throw new InputError(`${option} takes ${expected}; not "${text}"`);
}
