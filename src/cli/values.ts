/** Parsers for option values. Amounts are read digit by digit, so that a limit is exact. */
import { FIELD_NAMES } from '../analysis/check.js';
import { InputError, type Field } from '../index.js';
import { commaList } from './options.js';

const DECIMAL = /^(?=\.?\d)(\d*|\d{1,3}(?:,\d{3})+|\d{1,3}(?:_\d{3})+)(?:\.(\d+))?$/;
const POWERS = new Map([
  ['k', 3],
  ['m', 6],
  ['b', 9],
]);

/** Reads an option's value, or throws an `InputError` that names the option. */
type Parser = (text: string) => number;

export function tokensFor(option: string): Parser {
  return (text) => {
    const power = POWERS.get(text.slice(-1).toLowerCase());
    const count = power === undefined ? scaled(text, 0) : scaled(text.slice(0, -1), power);
    return count ?? refuse(option, 'a whole number like 250000, 250k or 1.5M', text);
  };
}

/** Reads US dollars, and gives nano-USD. */
export function costFor(option: string): Parser {
  return (text) =>
    scaled(text.replace(/^\$/, ''), 9) ??
    refuse(option, 'US dollars like 2.50, to at most nine places', text);
}

/** The sign is needed, since 0.1 could mean 10% or 0.1%. */
export function percentFor(option: string): Parser {
  return (text) => {
    const millionths =
      text === '0' ? 0 : text.endsWith('%') ? scaled(text.slice(0, -1), 6) : undefined;
    return (millionths ?? refuse(option, 'a percentage like 10% or 2.5%', text)) / 1e6;
  };
}

export const tokenLimit = tokensFor('--max-tokens');
export const costLimit = costFor('--max-cost');
export const percentLimit = percentFor('--max-increase');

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
