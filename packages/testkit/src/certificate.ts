import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { HOST } from './ports.js';

/** Writes a throw-away self-signed `tls.crt` and `tls.key` for loopback, and returns the certificate as PEM. */
export async function writeCertificate(dir: string): Promise<string> {
  const { generate } = await import('selfsigned');
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 7, ip: HOST },
        ],
      },
    ],
  });
  await writeFile(join(dir, 'tls.crt'), pems.cert);
  await writeFile(join(dir, 'tls.key'), pems.private);
  return pems.cert;
}
