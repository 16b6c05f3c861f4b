import { KeyholdModule, WithLock } from '@keyhold/nestjs';
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { connect, type Library, type Setup } from './setup.js';

class Service {
  run(_name: string, section: () => unknown): Promise<unknown> {
    return Promise.resolve(section());
  }
}

// What `@WithLock(...)` above the method compiles to.
const descriptor = Object.getOwnPropertyDescriptor(Service.prototype, 'run')!;
WithLock((name: string) => name)(Service.prototype, 'run', descriptor);
Object.defineProperty(Service.prototype, 'run', descriptor);

export async function open(setup: Setup): Promise<Library> {
  Logger.overrideLogger(['error']);
  const root = {
    // eslint-disable-next-line @typescript-eslint/no-extraneous-class -- Nest knows a module by its class.
    module: class Root {},
    imports: [KeyholdModule.forRoot({ redis: connect(setup)[0] })],
    providers: [Service],
  };
  const service = (await NestFactory.createApplicationContext(root)).get(Service);
  return { guard: (name) => (section) => service.run(name, section) };
}
