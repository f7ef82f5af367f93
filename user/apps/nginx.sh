# ApacheBench fetches one small file, over a new connection each time.

url=http://127.0.0.1/page

prepare() {
  seq 100 >page
  cat >nginx.conf <<END
user nobody nogroup;
worker_processes $clients;
daemon off;
pid $PWD/nginx.pid;
events {}
http {
  access_log $PWD/access.log;
  sendfile on;
  server {
    listen 127.0.0.1:80 reuseport;
    root $PWD;
  }
}
END
  mkdir -p /var/lib/nginx
  nginx -e stderr -c "$PWD/nginx.conf" &
  await wget -q -O fetched "$url"
}

fetch() {
  ab -q -n "$share" "$url" >"report$1"
}

work() {
  in_parallel fetch
}

total() {
  awk -F ': *' "/^$1/ { sum += \$2 } END { print sum + 0 }" report*
}

check() {
  cmp page fetched
  expect "the number of failures" 0 "$(total 'Failed requests|^Non-2xx')"
  expect "the number of bytes" $((units * $(wc -c <page))) "$(total 'HTML transferred')"
}
