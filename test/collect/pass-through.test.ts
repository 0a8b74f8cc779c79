import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, constants, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { toModelUsage } from '../../src/accounting/model-usage.js';
import { AttemptLog, settle } from '../../src/collect/attempt-log.js';
import { Attempt } from '../../src/collect/attempt.js';
import { connectionsFor, withoutProxyToMeter } from '../../src/collect/meter/connections.js';
import { listen, PassThrough } from '../../src/collect/meter/pass-through.js';
import { Routes } from '../../src/collect/meter/routes.js';
import { ReplyReader } from '../../src/collect/reply-reader.js';
import { loadPriceList } from '../../src/pipeline/price-file.js';
import { codesOf } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';
import { billed, gate, provider, serve, wireText } from './provider.js';

const APIS = ['completions', 'messages', 'responses'] as const;
const BILL = { id: 'reply', model: 'größer', input: 900, cached: 100, output: 40 };
const STREAM = wireText('messages', BILL, {}, true);

async function meterFor(upstream: string, { env = {}, drainMs = 0 } = {}) {
  const log = new AttemptLog('meter');
  const { server: listener, url } = await listen(0);
  const routes = new Routes(url, {}, [`up=${upstream}`]);
  const connections = await connectionsFor(env);
  const server = new PassThrough(listener, { log, routes, connections, drainMs });
  return {
    url,
    async send(path = '/up/messages', body: unknown = { stream: true }, options = {}) {
      const request = httpRequest(url, { path, method: 'POST', agent: false, ...options });
      // The meter hangs up on its clients when it closes.
      request.on('error', () => {});
      request.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
      return ((await once(request, 'response')) as IncomingMessage[])[0];
    },
    async result() {
      await server.close();
      const totals = toModelUsage(settle(log.close('succeeded'), await loadPriceList()).usage);
      return { ...totals, codes: codesOf({ totals } as any) };
    },
  };
}

async function meterOneReply(bytes: string | Buffer, headers = {}, path?: string) {
  const upstream = await serve((_, response) => void response.writeHead(200, headers).end(bytes));
  const meter = await meterFor(upstream.url);
  expect(await buffer(await meter.send(path))).toEqual(Buffer.from(bytes));
  return meter.result();
}

/** An upstream that answers any request with these very bytes. */
async function rawUpstream(reply: Buffer) {
  const server = createServer((socket) => socket.once('data', () => socket.end(reply)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A zstd frame of one stored block. */
function zstd(text: string) {
  const bytes = Buffer.from(text);
  const header = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x58, 0, 0, 0]);
  header.writeUIntLE((bytes.length << 3) | 1, 6, 3);
  return Buffer.concat([header, bytes]);
}

describe('usage', () => {
  test.each(APIS)('whole and streamed replies of %s are exact', async (api) => {
    const { url, ledger } = await provider([{ status: 429 }]);
    const meter = await meterFor(url);
    for (const stream of [false, false, true])
      await buffer(await meter.send(`/up/${api}`, { stream }));
    expect(await meter.result()).toMatchObject({ ...billed(ledger), requests: 2 });
  });

  test.each(APIS)('a cut stream of %s is cut for the client, and a gap', async (api) => {
    const meter = await meterFor((await provider([{ cut: 'midway' }])).url);
    const response = await meter.send(`/up/${api}`);
    let received = '';
    await once(
      response.on('data', (bytes) => (received += bytes)),
      'error',
    );
    expect(received).toMatch(/^(event: .*\n)?data: .*\n\n$/);
    expect(await meter.result()).toMatchObject({
      input_tokens: null,
      output_tokens: null,
      codes: ['attempt_lost'],
    });
  });

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['zstd', zstd],
    ['gzip', (text: string) => gzipSync(text, { finishFlush: constants.Z_SYNC_FLUSH })],
  ])('a reply in %s is passed on as it is, and read', async (encoding, compress) => {
    for (const text of [STREAM, wireText('completions', BILL, {}, false)]) {
      const result = await meterOneReply(compress(text), { 'content-encoding': encoding });
      expect(result).toMatchObject(billed([BILL]));
    }
  });

  const frame = (completion_tokens: number, finish_reason: string | null) =>
    `data: ${JSON.stringify({ choices: [{ finish_reason }], usage: { prompt_tokens: 9, completion_tokens } })}\n\n`;

  test.each([
    ['reply_without_usage', STREAM, { 'content-encoding': 'gzip' }],
    ['reply_without_usage', STREAM, { 'content-encoding': 'zstd' }],
    ['reply_without_usage', STREAM, { 'content-encoding': 'compress' }],
    ['reply_without_usage', '<html>', {}],
    ['reply_without_usage', '{"id":"reply","tokens":5}', {}],
    ['attempt_lost', STREAM.slice(0, STREAM.indexOf('event: message_delta')), {}],
    ['attempt_several_usage_frames', frame(1, null) + frame(2, 'stop'), {}],
  ])('%s: the reply still reaches the client', async (code, text, headers) => {
    expect((await meterOneReply(text, headers)).codes).toEqual([code]);
  });

  test("a reply's tool names and price signals reach the audit", async () => {
    const whole = JSON.parse(wireText('messages', BILL, { tools: [['Read', {}]] }, false));
    const cache_creation = { ephemeral_5m_input_tokens: 7, ephemeral_1h_input_tokens: 0 };
    const usage = { ...whole.usage, cache_creation, inference_geo: 'us', speed: 'fast' };
    const file = join(scratch(), 'run.jsonl');
    const log = new AttemptLog('meter', file);
    const attempt = new Attempt(log, '/v1/messages');
    attempt.answered(200);
    attempt.read(Buffer.from(JSON.stringify({ ...whole, usage })));
    attempt.end('complete');
    expect(log.close('succeeded').entries).toMatchObject([
      { tools: ['Read'], region: 'us', tier: 'fast', cacheWrite1hTokens: 0 },
    ]);
    // A reader of version 1 would price that call without its region.
    expect(readFileSync(file, 'utf8').match(/(?<="version":)\d/g)).toEqual(['1', '1', '2', '1']);
  });

  test("Gemini's Interactions API is read, whole and streamed", async () => {
    const usage = {
      total_input_tokens: 90,
      total_output_tokens: 7,
      total_thought_tokens: 3,
      total_tokens: 100,
    };
    const interaction = {
      id: 'v1_a',
      object: 'interaction',
      model: 'gemini-2.5-flash',
      status: 'completed',
      usage,
    };
    const event = { event_type: 'interaction.complete', interaction };
    for (const text of [JSON.stringify(interaction), `data: ${JSON.stringify(event)}\n\n`]) {
      const result = await meterOneReply(text, {}, '/up/v1beta/interactions');
      expect(result).toMatchObject({ input_tokens: 90, output_tokens: 10 });
    }
  });

  test('a reply that names no model is that of its request, even a compressed one', async () => {
    const usage = { input_tokens: 9, output_tokens: 2, total_tokens: 11 };
    const upstream = await serve((request, response) => {
      request.resume().on('end', () => response.end(JSON.stringify({ usage })));
    });
    const meter = await meterFor(upstream.url);
    const headers = { 'content-encoding': 'zstd' };
    await buffer(await meter.send('/up/responses/compact', zstd('{"model":"asked"}'), { headers }));
    expect((await meter.result()).models).toMatchObject([{ model: 'asked', total_tokens: 11 }]);
  });

  test.each([
    [400, 'Too long.', 0],
    [400, 'content_filter', null],
    [408, 'Timed out.', null],
  ])('a %i that says "%s" gives %s', async (status, text, total_tokens) => {
    const meter = await meterFor((await provider([{ status, text }])).url);
    await buffer(await meter.send());
    expect(await meter.result()).toMatchObject({ total_tokens });
  });

  test.each([
    'v1/messages/count_tokens?beta=true',
    'conversations',
    'conversations/conv_1/items',
    'containers',
    'uploads/upload_1/complete',
    'vector_stores/vs_1/search',
  ])('a POST to %s is not a model request', async (path) => {
    const result = await meterOneReply('{"input_tokens":9}', {}, `/up/${path}`);
    expect(result.codes).toEqual(['run_without_usage']);
  });

  test.each([
    ['/up/messages', 0],
    ['/up/probe', null],
  ])('a lone refusal of %s gives %s', async (path, total_tokens) => {
    const meter = await meterFor((await provider([{ status: 404 }])).url);
    await meter.send(path);
    expect(await meter.result()).toMatchObject({ total_tokens });
  });

  test('where the bytes of a reply are split never matters', () => {
    const wires = fc.tuple(fc.constantFrom(...APIS), fc.boolean(), fc.constantFrom('\n', '\r\n'));
    const property = fc.property(
      wires,
      fc.integer({ min: 1, max: 60 }),
      ([api, stream, eol], size) => {
        const bytes = Buffer.from(wireText(api, BILL, {}, stream).trimEnd().replaceAll('\n', eol));
        const reader = new ReplyReader();
        for (let at = 0; at < bytes.length; at += size) reader.push(bytes.subarray(at, at + size));
        const parts = [{ counts: { output_tokens: BILL.output } }];
        expect(reader.finish()).toMatchObject({ model: BILL.model, status: 'final', parts });
      },
    );
    fc.assert(property, { seed: 8 });
  });
});

describe('a client that hangs up', () => {
  const leave = async (drainMs: number, { hold, reached } = gate()) => {
    const { url, ledger } = await provider([{ hold }]);
    const meter = await meterFor(url, { drainMs });
    const response = await meter.send();
    await Promise.all([reached, once(response, 'data')]);
    await once(response.socket.destroy(), 'close');
    return { result: meter.result(), ledger };
  };

  test.each([0, 20])('leaves a gap if the reply outlasts a drain of %i ms', async (drainMs) => {
    expect((await (await leave(drainMs)).result).codes).toEqual(['call_unfinished']);
  });

  test('leaves none if the reply is drained', async () => {
    const rest = gate();
    const { result, ledger } = await leave(60_000, rest);
    setTimeout(rest.open, 20);
    expect(await result).toMatchObject(billed(ledger));
  });

  test('after the final usage leaves none, and the provider is hung up on', async () => {
    let hungUp: Promise<unknown> | undefined;
    const upstream = await serve((_, response) => {
      hungUp = once(response, 'close');
      response.write(STREAM);
    });
    const meter = await meterFor(upstream.url, { drainMs: 60_000 });
    const response = await meter.send();
    await once(response, 'data');
    response.socket.destroy();
    await hungUp;
    expect(await meter.result()).toMatchObject(billed([BILL]));
  });
});

describe('forwarding', () => {
  test('bodies, paths, statuses and headers pass unchanged', async () => {
    let seen: IncomingMessage | undefined;
    const upstream = await serve((request, response) => {
      seen = request;
      request.pipe(
        response.writeHead(201, 'Geschäft', { 'set-cookie': ['a=1', 'b=2'], 'x-id': 'é' }),
      );
    });
    const meter = await meterFor(`${upstream.url}/base/`);
    const body = Buffer.alloc(3_000_000, 'ÿ\0 bytes');
    const headers = {
      'x-api-key': 'key',
      connection: 'upgrade, x-hop',
      'x-hop': '1',
      upgrade: 'h2c',
    };
    const response = await meter.send('/up/a%2Fb?beta=true', body, { headers });
    expect((await buffer(response)).equals(body)).toBe(true);
    expect(response.statusCode).toBe(201);
    expect(response.headers).toMatchObject({ 'set-cookie': ['a=1', 'b=2'], 'x-id': 'é' });
    expect(seen?.url).toBe('/base/a%2Fb?beta=true');
    expect(seen?.headers).toEqual({
      host: new URL(upstream.url).host,
      connection: 'keep-alive',
      'content-length': '3000000',
      'x-api-key': 'key',
    });
    await meter.result();
  });

  const BODY = wireText('messages', { ...BILL, model: 'plain' }, {}, false);
  const rawReply = (before: string, header: string) =>
    Buffer.from(
      `${before}HTTP/1.1 200 OK\r\nContent-Length: ${BODY.length}\r\n${header}\r\n\r\n${BODY}`,
    );

  test.each(['X-Note', 'Content-Disposition'])('%s keeps bytes beyond ASCII', async (name) => {
    const meter = await meterFor(await rawUpstream(rawReply('', `${name}: größe 日本語 ✓`)));
    const response = await meter.send();
    const value = String(response.headers[name.toLowerCase()]);
    expect(Buffer.from(value, 'latin1').toString()).toBe('größe 日本語 ✓');
    expect(String(await buffer(response))).toBe(BODY);
    expect(await meter.result()).toMatchObject(billed([BILL]));
  });

  test.each(['100 Continue', '103 Early Hints'])('an unasked %s is passed over', async (line) => {
    const meter = await meterFor(await rawUpstream(rawReply(`HTTP/1.1 ${line}\r\n\r\n`, 'A: b')));
    expect(String(await buffer(await meter.send()))).toBe(BODY);
    expect(await meter.result()).toMatchObject(billed([BILL]));
  });

  test.each([
    ['/v2/messages?a=1', '/v2/messages?a=1'],
    ['../v3/messages/', '/v3/messages/'],
    ['SELF/v2/messages', '/v2/messages'],
  ])('a redirect to %s keeps its key and is counted', async (location, path) => {
    const seen: unknown[] = [];
    const upstream = await serve(({ url, headers }, response) => {
      if (seen.push([url, headers.authorization]) > 1) return void response.end(BODY);
      response.writeHead(307, { location: location.replace('SELF', upstream.url) }).end();
    });
    const meter = await meterFor(`${upstream.url}/v1`);
    const request = { method: 'POST', body: '{}', headers: { authorization: 'key' } };
    expect(await (await fetch(`${meter.url}/up/messages`, request)).text()).toBe(BODY);
    expect(seen.at(-1)).toEqual([path, 'key']);
    expect(await meter.result()).toMatchObject(billed([BILL]));
  });

  test('a redirect to another host is left as it is, and is a gap', async () => {
    const location = 'http://elsewhere.test/messages';
    const upstream = await serve((_, response) => void response.writeHead(307, { location }).end());
    const meter = await meterFor(upstream.url);
    expect((await meter.send()).headers.location).toBe(location);
    expect((await meter.result()).codes).toEqual(['attempt_lost']);
  });

  test.each([
    [403, '/up/messages', { origin: 'https://page.test' }],
    [403, '/up/messages', { origin: 'null' }],
    [403, '/up/messages', { origin: 'http://localhost:3000' }],
    [403, '/up/messages', { host: 'page.test' }],
    [403, '/up/messages', { 'sec-fetch-site': 'cross-site' }],
    [400, '/up/../admin', {}],
    [400, '/up/a/%2E%2e%2Fadmin', {}],
    [400, '/up/..\\admin', {}],
    [400, '/up/..?a', {}],
  ])('%i for %s with %j, which is neither sent nor counted', async (status, path, headers) => {
    const { url, ledger } = await provider();
    const meter = await meterFor(url);
    expect((await meter.send(path, {}, { headers })).statusCode).toBe(status);
    expect(ledger).toEqual([]);
    expect((await meter.result()).codes).toEqual(['run_without_usage']);
  });

  test('a SOCKS proxy is given the name of the upstream', async () => {
    let asked = '';
    const proxy = createServer((socket) =>
      socket.once('data', () => {
        socket.write(Buffer.from([5, 0]));
        socket.once('data', (request) => {
          asked = String(request.subarray(5, -2));
          socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          socket.once('data', () => socket.end(rawReply('', 'A: b')));
        });
      }),
    );
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const env = { ALL_PROXY: `socks5://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
    const meter = await meterFor('http://upstream.test', { env });
    await buffer(await meter.send());
    expect(await meter.result()).toMatchObject(billed([BILL]));
    expect(asked).toBe('upstream.test');
  });

  test('a proxy of an unsupported kind is named', async () => {
    await expect(connectionsFor({ ALL_PROXY: 'socks4://user:secret@a.test' })).rejects.toThrow(
      /^ALL_PROXY names a socks4:\/\/ proxy(?!.*secret)/,
    );
  });

  test('an early refusal lets the client finish sending', async () => {
    const { url } = await serve((_, response) => void response.writeHead(413).end());
    const meter = await meterFor(url);
    const headers = { connection: 'keep-alive' };
    const { statusCode, req }: any = await meter.send(undefined, Buffer.alloc(32e6), { headers });
    if (!req.writableFinished) await once(req, 'finish');
    expect(statusCode).toBe(413);
    expect(await meter.result()).toMatchObject({ total_tokens: 0 });
  });

  test('WebSockets and other addresses are declined, and reach no server', async () => {
    let requests = 0;
    const count = () => serve((_, response) => void response.end(String(++requests)));
    const [upstream, other] = await Promise.all([count(), count()]);
    const meter = await meterFor(upstream.url);
    const headers = { connection: 'Upgrade', upgrade: 'websocket' };
    const upgrade = await meter.send('/up/responses', Buffer.alloc(0), { method: 'GET', headers });
    expect(upgrade.statusCode).toBe(426);
    for (const path of ['/v1/messages', `${other.url}/up`, other.url.slice('http:'.length)]) {
      expect((await meter.send(path)).statusCode).toBe(404);
    }
    expect(requests).toBe(0);
    expect((await meter.result()).codes).toEqual(['run_without_usage']);
  });

  test('an upstream that gives no answer is a 502 and a gap', async () => {
    const meter = await meterFor((await provider([{ cut: 'before' }])).url);
    expect((await meter.send()).statusCode).toBe(502);
    expect((await meter.result()).codes).toEqual(['attempt_lost']);
  });

  test.each([
    ['http', 'HTTP_PROXY', '', 'proxy'],
    ['http', 'all_proxy', '', 'proxy'],
    ['http', 'HTTP_PROXY', '127.0.0.1', 'upstream'],
    ['https', 'https_proxy', '', 'tunnel'],
  ])('%s with %s and NO_PROXY=%s goes to the %s', async (scheme, variable, NO_PROXY, first) => {
    const visits: string[] = [];
    const visit = (name: string) =>
      serve((_, response) => void response.end(`${visits.push(name)}`));
    const [upstream, proxy] = await Promise.all([visit('upstream'), visit('proxy')]);
    proxy.server.on('connect', (_, socket) => {
      visits.push('tunnel');
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    });
    const env = { [variable]: new URL(proxy.url).host, NO_PROXY };
    const meter = await meterFor(upstream.url.replace('http', scheme), { env });
    await meter.send();
    await meter.result();
    expect(visits).toEqual([first]);
  });
});

describe('addresses', () => {
  const METER = 'http://127.0.0.1:9';

  test("an option wins over a variable, and a variable over the provider's own address", () => {
    const to = (path: string, env = {}, named: string[] = []) => {
      const target = new Routes(METER, env, named).targetOf(path)!;
      return target.upstream.origin + target.path;
    };
    const env = { OPENAI_BASE_URL: 'http://gateway.test/v2/', ANTHROPIC_BASE_URL: '' };
    expect(to('/anthropic/v1/messages', env)).toBe('https://api.anthropic.com/v1/messages');
    expect(to('/openai/responses')).toBe('https://api.openai.com/v1/responses');
    expect(to('/openai/responses', env)).toBe('http://gateway.test/v2/responses');
    expect(to('/openai?a', env, ['openai=http://other.test'])).toBe('http://other.test/?a');
  });

  test.each(['http://a.test', 'a=ftp://a.test', 'a=a.test', 'a=http://user:secret@a.test'])(
    '--upstream %s is refused',
    (option) => expect(() => new Routes(METER, {}, [option])).toThrow(/^--upstream(?!.*secret)/),
  );

  test('a variable that leads back to the meter is refused', () => {
    const env = { OPENAI_BASE_URL: `${METER}/openai` };
    expect(() => new Routes(METER, env, [])).toThrow(/is the meter itself/);
  });

  test('each variable that outranks ours is taken over, and keeps its own address', () => {
    const env = { ANTHROPIC_API_URL: 'http://a.test', OPENAI_API_BASE: 'http://b.test/v1' };
    const routes = new Routes(METER, env, []);
    const leadsTo = Object.entries(routes.variables).map(([name, url]) => [
      name,
      routes.upstreamOf(url)?.host,
    ]);
    expect(Object.fromEntries(leadsTo)).toEqual({
      ANTHROPIC_BASE_URL: 'api.anthropic.com',
      ANTHROPIC_API_URL: 'a.test',
      OPENAI_BASE_URL: 'api.openai.com',
      OPENAI_API_BASE: 'b.test',
      GOOGLE_GEMINI_BASE_URL: 'generativelanguage.googleapis.com',
    });
  });

  test('such a variable keeps its path and query, or is named if it cannot be taken over', () => {
    const rest = '/openai/deployments/a/chat/completions?api-version=1';
    const env = { AZURE_OPENAI_ENDPOINT: `https://a.test${rest}`, OPENAI_API_BASE: 'b.test' };
    const routes = new Routes(METER, env, []);
    expect(routes.variables.AZURE_OPENAI_ENDPOINT).toBe(`${METER}/azure${rest}`);
    expect(routes.targetOf(`/azure${rest}`)).toEqual({
      upstream: new URL('https://a.test'),
      path: rest,
    });
    expect(routes.bypass).toMatch(/^OPENAI_API_BASE is not/);
  });

  test('the child reaches the meter without a proxy', () => {
    expect(withoutProxyToMeter({ NO_PROXY: 'a.test', KEPT: '1' })).toEqual({
      KEPT: '1',
      NO_PROXY: 'a.test,127.0.0.1',
      no_proxy: 'a.test,127.0.0.1',
    });
  });
});
