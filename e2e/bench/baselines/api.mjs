// The least that talks to an API server. It shares no code with Tenure, so Tenure's costs cannot hide in a baseline.
import https from 'node:https';
import { createInterface } from 'node:readline';

const { API_URL, API_CA, API_TOKEN } = process.env;
const agent = new https.Agent({ ca: API_CA, keepAlive: true, noDelay: true });

function open(method, path, body) {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const headers = { authorization: `Bearer ${API_TOKEN}`, 'content-type': type, 'user-agent': 'baseline' };
  return new Promise((resolve, reject) =>
    https
      .request(API_URL + path, { method, agent, headers }, resolve)
      .on('error', reject)
      .end(body && JSON.stringify(body)),
  );
}

export async function call(method, path, body) {
  const response = await open(method, path, body);
  const chunks = [];
  for await (const chunk of response) chunks.push(chunk);
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${Buffer.concat(chunks)}`);
  return JSON.parse(Buffer.concat(chunks));
}

/** Resolves to the version of the list. */
export async function list(path, each) {
  for (let next = ''; ;) {
    const { items, metadata } = await call('GET', `${path}?limit=500&continue=${next}`);
    items.forEach(each);
    if (!(next = metadata.continue)) return metadata.resourceVersion;
  }
}

export async function listAndWatch(path, each) {
  let version = await list(path, (object) => each('LISTED', object));
  console.log('ready');
  for (;;) {
    for await (const line of createInterface(await open('GET', `${path}?watch=true&resourceVersion=${version}`))) {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(object.message);
      version = object.metadata.resourceVersion;
      each(type, object);
    }
  }
}
