import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

export const HOST = '127.0.0.1';

export interface Reservation {
  readonly port: number;
  release(): void;
}

/**
 * Reserves a TCP port number among all testkit processes by holding the UDP port of the same number. It stays
 * reserved while its server is down, so a reconnecting client never reaches another test's server.
 * The port and its cluster bus (port + 10000) both lie below the range used for outgoing connections.
 */
export async function reservePort(): Promise<Reservation> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(12_000, 22_000);
    const socket = createSocket('udp4').unref();
    try {
      await once(socket.bind({ port, address: HOST, exclusive: true }), 'listening');
      return { port, release: () => socket.close() };
    } catch (error) {
      socket.close();
      if (attempt === 100) throw error;
    }
  }
}
