// redlock's `exports` hide its types. Its fork has the same API.
declare module 'redlock' {
  export { Redlock as default } from '@sesamecare-oss/redlock';
}
