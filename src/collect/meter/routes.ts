import { InputError } from '../../errors.js';
import type { MeterSetup } from '../../extractors/meter-setup.js';

export const LOOPBACK = '127.0.0.1';

/** The variable that each provider's own SDK reads, and its default. It is set for every command. */
const STANDARD: Record<string, [variable: string, address: string]> = {
  anthropic: ['ANTHROPIC_BASE_URL', 'https://api.anthropic.com'],
  openai: ['OPENAI_BASE_URL', 'https://api.openai.com/v1'],
  gemini: ['GOOGLE_GEMINI_BASE_URL', 'https://generativelanguage.googleapis.com'],
};

/** LangChain, LiteLLM and the cloud SDKs prefer these variables, so each is taken over if it is set. */
const OTHER_VARIABLES = {
  anthropic: ['ANTHROPIC_API_URL', 'ANTHROPIC_API_BASE'],
  openai: ['OPENAI_API_BASE'],
  gemini: ['GEMINI_API_BASE'],
  vertex: ['GOOGLE_VERTEX_BASE_URL', 'ANTHROPIC_VERTEX_BASE_URL'],
  azure: ['AZURE_OPENAI_ENDPOINT', 'AZURE_OPENAI_BASE_PATH', 'AZURE_API_BASE'],
  foundry: ['ANTHROPIC_FOUNDRY_BASE_URL'],
};

/** Where one request goes. The path is kept apart, since parsing it as a URL would change it. */
export interface Target {
  upstream: URL;
  /** With the query. */
  path: string;
}

/** The meter's upstreams by name. A request for `/NAME/rest` goes to `UPSTREAM/rest`. */
export class Routes {
  /** The providers' variables, each set to its route. */
  readonly variables: Record<string, string> = {};
  /** Names a variable that could not be taken over. */
  bypass: string | undefined;
  readonly #upstreams = new Map<string, URL>();
  /** The names given with `--upstream`, which nothing replaces. */
  readonly #chosen: ReadonlySet<string>;
  readonly #meter: URL;
  readonly #setups: readonly MeterSetup[];

  /** Each of `chosen` is `NAME=URL`. */
  constructor(
    meterUrl: string,
    env: NodeJS.ProcessEnv,
    chosen: readonly string[],
    setups: readonly MeterSetup[] = [],
  ) {
    this.#meter = new URL(meterUrl);
    this.#setups = setups;
    for (const option of chosen) {
      const [, name, url] = /^([\w-]+)=(.*)$/.exec(option) ?? [];
      if (name === undefined || url === undefined) {
        throw new InputError('--upstream takes NAME=URL, such as local=http://localhost:8000/v1');
      }
      this.#add(name, baseUrl(url, `--upstream ${name}`));
    }
    this.#chosen = new Set(this.#upstreams.keys());

    for (const [name, [variable, address]] of Object.entries(STANDARD)) {
      const upstream = env[variable] || address;
      if (this.#isMeter(upstream) && !this.#chosen.has(name)) throw loopError(name);
      this.variables[variable] = this.open(name, upstream, variable);
    }
    for (const [name, variables] of Object.entries(OTHER_VARIABLES)) {
      for (const variable of variables) this.#takeOver(name, variable, env[variable]);
    }
  }

  get names(): string[] {
    return [...this.#upstreams.keys()];
  }

  /**
   * The meter's URL for an upstream. If the name already leads elsewhere, the new route gets a
   * number after it. `source` tells the user where a bad address came from.
   */
  open(name: string, upstream?: string, source = `the address of "${name}"`): string {
    if (upstream !== undefined && this.upstreamOf(upstream)) return upstream;
    if (upstream === undefined || this.#chosen.has(name)) return `${this.#meter.origin}/${name}`;
    return this.#add(name.replace(/[^\w-]/g, '-'), baseUrl(upstream, source));
  }

  upstreamOf(url: string): URL | undefined {
    if (!this.#isMeter(url)) return undefined;
    return this.#upstreams.get(new URL(url).pathname.split('/')[1] ?? '');
  }

  /** A request can choose among the routes, but can never name a host of its own. */
  targetOf(requestUrl: string, headers: Record<string, unknown> = {}): Target | undefined {
    const [, name = '', rest = ''] = /^\/([\w-]+)([/?].*)?$/s.exec(requestUrl) ?? [];
    const usual = this.#upstreams.get(name);
    if (!usual) return undefined;
    const other = this.#setups.map((it) => it.reroute?.({ name, upstream: usual }, headers));
    const upstream = new URL(other.find(Boolean) ?? usual);
    const path = upstream.pathname.replace(/\/$/, '') + rest;
    return { upstream, path: path.startsWith('/') ? path : `/${path}` };
  }

  /**
   * The meter's URL for a redirect that stays on the upstream's host. A redirect to another host
   * gets none: the client must see that the host changes, so that it holds back its key.
   */
  redirect({ upstream, path }: Target, location: string): string | undefined {
    const from = upstream.origin + path;
    const to = URL.canParse(location, from) ? new URL(location, from) : undefined;
    if (to?.origin !== upstream.origin) return undefined;
    const folder = to.pathname.replace(/\/$/, '');
    const route = this.#add('moved', new URL(to.origin + folder));
    return route + to.pathname.slice(folder.length) + to.search + to.hash;
  }

  /** The path and query stay in the variable, since libraries read a deployment's name from them. */
  #takeOver(name: string, variable: string, value: string | undefined): void {
    if (!value || this.#isMeter(value)) return;
    const url = httpUrl(value);
    if (!url) {
      this.bypass ??= `${variable} is not an http or https URL without a password, so requests that use it go around the meter`;
      return;
    }
    const rest = this.#chosen.has(name)
      ? ''
      : url.href.slice(url.origin.length).replace(/^\/$/, '');
    this.variables[variable] = this.open(name, url.origin) + rest;
  }

  #add(name: string, upstream: URL): string {
    if (this.#isMeter(upstream.href)) throw loopError(name);
    const isTaken = (key: string): boolean =>
      (this.#upstreams.get(key) ?? upstream).href !== upstream.href;
    let key = name;
    for (let number = 2; isTaken(key); number++) key = `${name}-${number}`;
    this.#upstreams.set(key, upstream);
    return `${this.#meter.origin}/${key}`;
  }

  #isMeter(url: string): boolean {
    return isMeter(url, this.#meter.origin);
  }
}

export function isMeter(url: string, meterUrl: string): boolean {
  if (!URL.canParse(url)) return false;
  const { hostname, port } = new URL(url);
  return [LOOPBACK, 'localhost'].includes(hostname) && port === new URL(meterUrl).port;
}

/** With `--port`, a variable that was set for the harness can lead back to the meter. */
function loopError(name: string): InputError {
  return new InputError(`the upstream "${name}" is the meter itself; use --upstream ${name}=URL`);
}

/** The message leaves the value out, because it can hold a key. */
function baseUrl(text: string, source: string): URL {
  const url = httpUrl(text);
  if (url && !url.search) return url;
  throw new InputError(`${source} must be an http or https URL with no password and no query`);
}

function httpUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) && !(url.username || url.password) ? url : undefined;
}
