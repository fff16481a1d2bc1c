/* A program that does next to nothing but send requests. Usage: client HTTP|PB REQUESTS */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char HTTP_GET[] = "GET /buckets/b/keys/k HTTP/1.1\r\n\r\n";
static const char HTTP_PUT[] =
    "PUT /buckets/b/keys/k HTTP/1.1\r\nContent-Type: text/plain\r\nContent-Length: 1\r\n\r\nv";
static const char PB_GET[] = "\0\0\0\7\11\12\1b\22\1k";
static const char PB_PUT[] = "\0\0\0\14\13\12\1b\22\1k\42\3\12\1v";

int main(int count, char **words) {
  int requests = count == 3 ? atoi(words[2]) : 0;
  if (requests == 0 || strcmp(getenv("RINGSIM_PHASE"), "client") != 0) return 0;
  int is_http = strcmp(words[1], "HTTP") == 0, stream = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  address.sin_port = htons(atoi(strchr(getenv(is_http ? "RIAK_HTTP" : "RIAK_PB"), ':') + 1));
  if (connect(stream, (struct sockaddr *)&address, sizeof address) != 0) return 1;
  const char *asked[] = {PB_PUT, PB_GET, HTTP_PUT, HTTP_GET};
  size_t sizes[] = {sizeof PB_PUT, sizeof PB_GET, sizeof HTTP_PUT, sizeof HTTP_GET};
  for (int number = 0; number < requests; number++) {
    /* Each reply is small, and is written whole. */
    char reply[4096];
    int which = 2 * is_http + number % 2;
    if (write(stream, asked[which], sizes[which] - 1) < 0) return 1;
    if (read(stream, reply, sizeof reply) < 5 || (is_http ? reply[9] != '2' : reply[4] == 0)) return 1;
  }
  return 0;
}
