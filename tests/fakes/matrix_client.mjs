// People's devices, on the library that Element Web uses. One JSON line in for each request, and
// one out for its result and for each event that a device receives.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.cwd()}/`);
const sdk = require("matrix-js-sdk");
const { OnlySignedDevicesIsolationMode } = require("matrix-js-sdk/lib/crypto-api/index.js");
const attachments = require("matrix-encrypt-attachment");

for (const level of ["log", "debug", "info", "trace", "warn"]) console[level] = () => {};
const write = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);
const clients = new Map();

async function until(client, condition) {
  while (!(await condition())) await new Promise((done) => client.once("sync", done));
}

async function report(name, client, event) {
  if (!event.getId()) return; // presence, receipts and the like
  const content = event.getOriginalContent();
  const seen = { device: name, id: event.getId(), room: event.getRoomId(), sender: event.getSender() };
  Object.assign(seen, { type: event.getType(), content, failure: event.decryptionFailureReason });
  seen.encrypted = event.isEncrypted();
  if (content.file) {
    const address = client.mxcUrlToHttp(content.file.url, ...Array(4), true, true);
    const headers = { Authorization: `Bearer ${client.getAccessToken()}` };
    const stored = await (await fetch(address, { headers })).arrayBuffer();
    seen.file = Buffer.from(await attachments.decryptAttachment(stored, content.file)).toString("base64");
  }
  write(seen);
}

const actions = {
  async login(_, { device, baseUrl, user, password }) {
    const identifier = { type: "m.id.user", user };
    const login = await sdk.createClient({ baseUrl }).loginRequest({ type: "m.login.password", identifier, password });
    const client = sdk.createClient({ baseUrl, userId: user, deviceId: login.device_id, accessToken: login.access_token });
    await client.initRustCrypto({ useIndexedDB: false });
    client.on("Event.decrypted", (event) => report(device, client, event));
    client.on("event", (event) => event.isEncrypted() || report(device, client, event));
    client.on("Room.localEchoUpdated", (event) => event.status || report(device, client, event));
    clients.set(device, client);
    await client.startClient({ disablePresence: true });
    const published = async () => (await client.downloadKeysForUsers([user])).device_keys[user]?.[login.device_id];
    await until(client, async () => client.isInitialSyncComplete());
    while (!(await published()));
    return { id: login.device_id, key: (await client.getCrypto().getOwnDeviceKeys()).ed25519 };
  },

  // Makes a new identity, in place of any that the person has, and signs this device with it.
  async crossSign(client, { password }) {
    const identifier = { type: "m.id.user", user: client.getUserId() };
    const authUploadDeviceSigningKeys = (upload) => upload({ type: "m.login.password", identifier, password });
    await client.getCrypto().bootstrapCrossSigning({ setupNewCrossSigning: true, authUploadDeviceSigningKeys });
    const user = client.getUserId();
    return Object.values((await client.downloadKeysForUsers([user])).master_keys[user].keys)[0];
  },

  async verify(client, { other }) {
    const crypto = client.getCrypto();
    await until(client, () => crypto.getDeviceVerificationStatus(client.getUserId(), other));
    await crypto.crossSignDevice(other);
  },

  // The strictest setting: it neither reads nor gives keys to a device that is not cross-signed.
  async distrustUnsigned(client) {
    client.getCrypto().setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
  },

  async discardSession(client, { room }) {
    await client.getCrypto().forceDiscardSession(room);
  },

  async upload(client, { data }) {
    const encrypted = await attachments.encryptAttachment(Uint8Array.from(Buffer.from(data, "base64")).buffer);
    const stored = await client.uploadContent(Buffer.from(encrypted.data), { type: "application/octet-stream" });
    return { ...encrypted.info, url: stored.content_uri };
  },

  async send(client, { room, type, content, reader }) {
    const crypto = client.getCrypto();
    await until(client, async () => {
      const member = client.getRoom(room)?.getMember(reader);
      return member && (await crypto.isEncryptionEnabledInRoom(room));
    });
    return (await client.sendEvent(room, type, content)).event_id;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  actions[request.action](clients.get(request.device), request).then(
    (result) => write({ number: request.number, result: result ?? null }),
    (error) => write({ number: request.number, error: String(error.stack ?? error) }),
  );
}
process.exit();
