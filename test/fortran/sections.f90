! sections FILE TRIALS
! Each call is made on random array sections and on contiguous copies of them. The results must
! agree, and the elements around the sections must stay as they were.
program sections
    use mpi_f08
    implicit none
    integer, parameter :: side = 6, calls = 30
    type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
    integer, target, asynchronous, dimension(side, side, side, side) :: a, b, expected
    integer, pointer, asynchronous, dimension(:, :, :, :) :: from, to, to_expected
    integer, allocatable, target, asynchronous :: flat_from(:, :, :, :), flat_to(:, :, :, :)
    integer, asynchronous :: exposed(side**4)
    integer :: rank, ranks, next, previous, trials, round, which, n, i, seed = 1, t(3, 4)
    type(MPI_Datatype) :: gapped, backwards
    type(MPI_Op) :: subtract
    type(MPI_Comm) :: ring
    type(MPI_Win) :: win
    type(MPI_File) :: file
    character(4096) :: argument
    procedure(MPI_User_function) :: subtraction

    call MPI_Init()
    call MPI_Comm_rank(world, rank)
    call MPI_Comm_size(world, ranks)
    next = mod(rank + 1, ranks)
    previous = mod(rank + ranks - 1, ranks)
    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, gapped)
    call MPI_Type_indexed(2, [1, 2], [2, 0], MPI_INTEGER, backwards)
    call MPI_Type_commit(gapped)
    call MPI_Type_commit(backwards)
    call MPI_Op_create(subtraction, .false., subtract)
    call MPI_Cart_create(world, 1, [ranks], [.true.], .false., ring)
    call MPI_Win_create(exposed, 4_MPI_ADDRESS_KIND*size(exposed), 4, MPI_INFO_NULL, world, win)
    call get_command_argument(1, argument)
    call MPI_File_open(world, argument, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call get_command_argument(2, argument)
    read (argument, *) trials

    do round = 1, trials*calls
        which = mod(round, calls)
        a = reshape([(i + 10000*rank + round, i=1, size(a))], shape(a))
        b = -a
        expected = b
        call choose_section()
        from => a(t(1, 1):t(2, 1):t(3, 1), t(1, 2):t(2, 2):t(3, 2), t(1, 3):t(2, 3):t(3, 3), t(1, 4):t(2, 4):t(3, 4))
        call choose_section()
        to => b(t(1, 1):t(2, 1):t(3, 1), t(1, 2):t(2, 2):t(3, 2), t(1, 3):t(2, 3):t(3, 3), t(1, 4):t(2, 4):t(3, 4))
        to_expected => expected(t(1, 1):t(2, 1):t(3, 1), t(1, 2):t(2, 2):t(3, 2), t(1, 3):t(2, 3):t(3, 3), &
                                t(1, 4):t(2, 4):t(3, 4))
        n = min(size(from), size(to))
        if (draw(2) == 0) n = draw(n + 1)
        flat_from = from
        flat_to = to
        call communicate(flat_from, flat_to)
        to_expected = flat_to
        call communicate(from, to)
        if (any(b /= expected)) then
            print *, 'wrong data in round', round, 'of call', which
            call MPI_Abort(world, 1)
        end if
    end do

    call MPI_File_close(file)
    call MPI_Win_free(win)
    call MPI_Comm_free(ring)
    call MPI_Op_free(subtract)
    call MPI_Type_free(gapped)
    call MPI_Type_free(backwards)
    call MPI_Finalize()

contains

    integer function draw(bound)
        integer, intent(in) :: bound
        seed = int(mod(48271_8*seed, 2147483647_8))
        draw = mod(seed/16, bound)
    end function

    subroutine choose_section()
        integer :: d
        do d = 1, 4
            select case (draw(5))
            case (0); t(:, d) = [1, side, 1]
            case (1); t(:, d) = [side - draw(3), 1 + draw(3), -1 - draw(3)]
            case (2); t(:, d) = [2, 2 - draw(12)/11, 1]
            case default; t(:, d) = [1 + draw(3), side - draw(3), 1 + draw(3)]
            end select
        end do
    end subroutine

    subroutine communicate(x, y)
        integer, asynchronous :: x(:, :, :, :), y(:, :, :, :)
        type(MPI_Request) :: r(2)
        type(MPI_Datatype), asynchronous :: types(max(ranks, 2))
        type(MPI_Status) :: status
        integer, asynchronous :: each, counts(ranks), places(ranks), bytes(ranks), pair(2)
        integer(MPI_ADDRESS_KIND) :: ends(2), position_c
        integer(MPI_OFFSET_KIND) :: offset
        integer :: k, position
        logical :: done
        each = n/ranks
        counts = each
        places = [(each*(ranks - k), k=1, ranks)]
        bytes = 4*places
        types = MPI_INTEGER
        offset = 4*size(a)*rank
        r = MPI_REQUEST_NULL
        exposed = [(k*rank, k=1, size(exposed))]
        call MPI_Win_fence(0, win)
        select case (which)
        case (0)
            call MPI_Sendrecv(x, n, MPI_INTEGER, next, 0, y, n, MPI_INTEGER, previous, 0, world, status)
            call MPI_Get_count(status, MPI_INTEGER, k)
            if (k /= n) error stop 'wrong count'
        case (1)
            call MPI_Irecv(y, max(4*n - 1, 0), MPI_BYTE, previous, 0, world, r(1))
            call MPI_Isend(x, max(4*n - 1, 0), MPI_BYTE, next, 0, world, r(2))
        case (2)
            call MPI_Irecv(y, n/3, gapped, previous, 0, world, r(1))
            call MPI_Issend(x, n/3, MPI_2INTEGER, next, 0, world, r(2))
        case (3)
            call MPI_Recv_init(y, int(n, MPI_COUNT_KIND), MPI_INTEGER, previous, 0, world, r(1))
            call MPI_Send_init(x, n/3, backwards, next, 0, world, r(2))
            call restart(r, x)
        case (4)
            call MPI_Sendrecv_replace(y, n/3, backwards, next, 0, previous, 0, world, status)
        case (5)
            call MPI_Put(x, n/2, MPI_2INTEGER, next, 0_MPI_ADDRESS_KIND, n/2, MPI_2INTEGER, win)
            call MPI_Win_fence(0, win)
            call MPI_Get(y, n, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, n, MPI_INTEGER, win)
        case (6)
            call MPI_Accumulate(x, n, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, n, MPI_INTEGER, MPI_SUM, win)
            call MPI_Win_fence(0, win)
            call MPI_Get_accumulate(x, n/3, gapped, y, n/3, gapped, next, 0_MPI_ADDRESS_KIND, n/3*2, MPI_INTEGER, &
                                    MPI_SUM, win)
        case (7)
            call MPI_Bcast(y, n/3, gapped, 1, world)
        case (8)
            call MPI_Allreduce(x, y, n, MPI_INTEGER, MPI_SUM, world)
        case (9)
            call MPI_Iallreduce(MPI_IN_PLACE, y, n/2, MPI_2INTEGER, MPI_MINLOC, world, r(1))
        case (10)
            call MPI_Ireduce(x, y, n, MPI_INTEGER, subtract, 1, world, r(1))
        case (11)
            call MPI_Allreduce_init(x, y, n, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, r(1))
            call restart(r(1:1), x)
        case (12)
            call MPI_Scan(x, y, n, MPI_INTEGER, MPI_SUM, world)
        case (13)
            call MPI_Reduce_scatter(x, y, counts, MPI_INTEGER, MPI_SUM, world)
        case (14)
            call MPI_Reduce_local(x, y, n, MPI_INTEGER, MPI_SUM)
        case (15)
            call MPI_Gather(x, each, MPI_INTEGER, y, each, MPI_INTEGER, 1, world)
        case (16)
            call MPI_Iscatterv(x, counts, places, MPI_INTEGER, y, each, MPI_INTEGER, 0, world, r(1))
        case (17)
            call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y, counts, places, MPI_INTEGER, world)
        case (18)
            call MPI_Ialltoall(x, each, MPI_INTEGER, y, each, MPI_INTEGER, world, r(1))
            done = .false.
            do while (.not. done)
                call MPI_Request_get_status(r(1), done, status)
            end do
            y = y + 1
        case (19)
            call MPI_Alltoallv(x, counts, places, MPI_INTEGER, y, counts, places, MPI_INTEGER, world)
        case (20)
            call MPI_Ialltoallw(x, counts, bytes, types, y, counts, bytes, types, world, r(1))
        case (21)
            pair = n/2
            ends = [4*(n/2), 0]
            call MPI_Neighbor_alltoallw(x, pair, ends, types, y, pair, ends, types, ring)
        case (22) ! two operations fill different parts of one section
            counts = each/2
            bytes = places + each/2
            call MPI_Iallgatherv(x, each/2, MPI_INTEGER, y, counts, places, MPI_INTEGER, world, r(1))
            call MPI_Iallgatherv(x, each/2, MPI_INTEGER, y, counts, bytes, MPI_INTEGER, world, r(2))
        case (23)
            position = 0
            call MPI_Pack(x, n/3, backwards, y, 4*n, position, world)
        case (24)
            position_c = 0
            if (n > 0) call MPI_Unpack_external('external32', x, 4_MPI_ADDRESS_KIND*n, position_c, y, n, MPI_INTEGER)
        case (25)
            call MPI_File_write_at_all(file, offset, x, n, MPI_INTEGER, status)
            call MPI_File_iread_at(file, offset, y, n, MPI_INTEGER, r(1))
        case (26)
            call MPI_File_iwrite_at(file, offset, x, n, MPI_INTEGER, r(1))
            call MPI_Wait(r(1), status)
            call MPI_File_read_at_all_begin(file, offset, y, n/3, gapped)
            call MPI_File_read_at_all_end(file, y, status)
        case (27)
            call MPI_File_write_at(file, offset, x, int(n, MPI_COUNT_KIND), MPI_INTEGER, status)
            call MPI_File_read_at(file, offset, y, int(n, MPI_COUNT_KIND), MPI_INTEGER, status)
        case (28)
            call MPI_Iallreduce(x, y, n, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, r(1))
            call MPI_Ibcast(x, n, MPI_INTEGER, 0, MPI_COMM_SELF, r(2))
        case (29)
            call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y, each, MPI_INTEGER, world)
        end select
        call MPI_Waitall(2, r, MPI_STATUSES_IGNORE)
        call MPI_Win_fence(0, win)
    end subroutine

    subroutine restart(r, x)
        type(MPI_Request) :: r(:)
        integer, asynchronous :: x(:, :, :, :)
        integer :: k
        do k = 1, 2
            x = x + k
            call MPI_Startall(size(r), r)
            call MPI_Waitall(size(r), r, MPI_STATUSES_IGNORE)
        end do
        do k = 1, size(r)
            call MPI_Request_free(r(k))
        end do
    end subroutine
end program

subroutine subtraction(in, inout, length, datatype)
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    type(c_ptr), value :: in, inout
    integer :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    if (datatype /= MPI_INTEGER) error stop 'the operation got another datatype'
    call c_f_pointer(in, left, [length])
    call c_f_pointer(inout, right, [length])
    right = left - right
end subroutine
