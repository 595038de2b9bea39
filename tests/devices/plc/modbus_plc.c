/* A PLC's holding registers, served by libmodbus.
 *
 *   modbus_plc tcp PORT UNIT FIRST COUNT      modbus_plc rtu DEVICE UNIT FIRST COUNT
 *
 * Each line on standard input gets one line back:
 *   set ADDRESS VALUE...   get ADDRESS COUNT
 *   hold FUNCTION   reply to the next such request only once another has come, and with every bit set
 *   log             function, address and count of the requests since the last log
 */
#include <modbus.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

static modbus_t *bus;
static modbus_mapping_t *memory, *held_memory;
static uint8_t held[MODBUS_MAX_ADU_LENGTH];
static int held_size, holding, logged, requests[300][3];

static int number(void) { return atoi(strtok(NULL, " \n")); }

static void obey(void) {
    char line[1024], *word;
    if (!fgets(line, sizeof line, stdin)) exit(0);
    word = strtok(line, " \n");
    if (!strcmp(word, "set")) {
        uint16_t *at = memory->tab_registers + number() - memory->start_registers;
        while ((word = strtok(NULL, " \n"))) *at++ = atoi(word);
    } else if (!strcmp(word, "get")) {
        uint16_t *at = memory->tab_registers + number() - memory->start_registers;
        for (int left = number(); left; left--) printf("%d ", *at++);
    } else if (!strcmp(word, "hold")) {
        holding = number();
    } else {
        for (int n = 0; n < logged; n++) printf("%d %d %d ", requests[n][0], requests[n][1], requests[n][2]);
        logged = 0;
    }
    puts("");
    fflush(stdout);
}

static int answer(void) {
    uint8_t request[MODBUS_MAX_ADU_LENGTH], *pdu = request + modbus_get_header_length(bus);
    int size = modbus_receive(bus, request);
    if (size <= 0) return size;
    if (logged < 300) {
        int *entry = requests[logged++];
        entry[0] = pdu[0], entry[1] = pdu[1] << 8 | pdu[2], entry[2] = pdu[3] << 8 | pdu[4];
    }
    if (held_size) {
        modbus_reply(bus, held, held_size, held_memory);
        held_size = 0;
        usleep(30000);
    }
    if (holding && pdu[0] == holding) {
        memcpy(held, request, held_size = size);
        memset(held_memory->tab_registers, 0xFF, 2 * memory->nb_registers);
        return holding = 0;
    }
    return modbus_reply(bus, request, size, memory);
}

int main(int argc, char **argv) {
    int tcp = !strcmp(argv[1], "tcp"), listener = -1;
    signal(SIGPIPE, SIG_IGN);
    /* A pty refuses parity. */
    bus = tcp ? modbus_new_tcp("127.0.0.1", atoi(argv[2])) : modbus_new_rtu(argv[2], 115200, 'N', 8, 1);
    modbus_set_slave(bus, atoi(argv[3]));
    memory = modbus_mapping_new_start_address(0, 0, 0, 0, atoi(argv[4]), atoi(argv[5]), 0, 0);
    held_memory = modbus_mapping_new_start_address(0, 0, 0, 0, atoi(argv[4]), atoi(argv[5]), 0, 0);
    if (tcp ? (listener = modbus_tcp_listen(bus, 8)) < 0 : modbus_connect(bus) < 0) return 1;
    for (;;) {
        int connected = modbus_get_socket(bus) >= 0, line = connected ? modbus_get_socket(bus) : listener;
        fd_set ready;
        FD_ZERO(&ready);
        FD_SET(0, &ready);
        FD_SET(line, &ready);
        select(line + 1, &ready, NULL, NULL, NULL);
        if (FD_ISSET(0, &ready)) obey();
        else if (!connected) modbus_tcp_accept(bus, &listener);
        else if (answer() < 0 && tcp) modbus_close(bus);
    }
}
